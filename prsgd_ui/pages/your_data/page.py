"""The Your data page: which method and interval hold on an uploaded table, and from what n."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import cache

from prsgd_core import Arm, BreastCancerProblem, Experiment, SettingsError, TableProblem
from prsgd_core.facade.definitions import BREAST_CANCER_FILE, INTERVALS
from prsgd_core.facade.diagnosis import ORACLE
from prsgd_core.facade.tables import TableLimits, format_values, read_sheet
from prsgd_ui.page_model.checkpoints import thin_checkpoints
from prsgd_ui.page_model.content import Headline, PageContent, Section
from prsgd_ui.page_model.page import Page
from prsgd_ui.page_model.requests import SimulationOutputs, SimulationRequest
from prsgd_ui.page_model.step_parameters import round_significant
from prsgd_ui.pages.shared.interval_outcomes import IntervalComparison
from prsgd_ui.pages.your_data import interval_tables
from prsgd_ui.pages.your_data.bias_decomposition import build_bias_section, format_bias_sentences
from prsgd_ui.pages.your_data.coverage_charts import build_coverage_section
from prsgd_ui.pages.your_data.fit_table import build_coefficient_section, build_import_section
from prsgd_ui.pages.your_data.headline import build_recommendation_headline, format_one_pass_clause
from prsgd_ui.pages.your_data.notes import NOTES
from prsgd_ui.pages.your_data.reducers import ONE_PASS_LABEL_SUFFIX, TableRunSummary, summarise_table_run
from prsgd_ui.pages.your_data.settings import ResolvedYourDataSettings, YourDataSettings
from prsgd_ui.plotting.captions import format_caption

MAIN_REQUEST = "your data"
ONE_PASS_REQUEST = "own rows"  # Its n is the table's row count.
_STEP_SIZE_TEXT = (
    "Each one left empty is chosen for the least error forecast on this table at that n. "
    "A number that you set applies to all four methods."
)


class _SkipReason(StrEnum):
    """Why `ONE_PASS_REQUEST` is not run."""

    LONG_BURN_IN = "the burn-in leaves nothing to average"
    TOO_EXPENSIVE = "a run is too long for this page"


@cache
def load_example_table() -> TableProblem:
    """Load the breast cancer data as a table, with the model of `BreastCancerProblem`."""
    sheet = read_sheet(BREAST_CANCER_FILE.read_bytes(), TableLimits())
    return TableProblem(data=sheet, response="benign", model="logistic", penalty=0.1)


def _build_step_size_section(resolved_arms: Iterable[Arm]) -> Section:
    table = [["Method", "η₀", "step cap", "ridge", "burn-in"]]
    for arm in resolved_arms:
        steps = arm.resolved_steps
        ridge = f"{steps.ridge:.4g}" if arm.definition.has_accumulator else ""
        table.append([arm.name, f"{steps.eta0:.4g}", f"{steps.max_step:.4g}", ridge, f"{steps.burn_in:,}"])
    return Section("Steps in use", text=_STEP_SIZE_TEXT, table=table)


def _add_captions(sections: Iterable[Section], experiment: Experiment, run: TableRunSummary) -> None:
    """Caption the charts of `sections`, each of which has a chart for each arm of `run`."""
    for section in sections:
        for chart, summary in zip(section.charts, run.arms, strict=True):
            diagnoses = {summary.name: summary.diagnosis} if summary.diagnosis else {}
            chart.caption = format_caption(experiment, [summary.arm], diagnoses=diagnoses)


class YourDataPage(Page[ResolvedYourDataSettings]):
    """The paper's methods with every interval, on `upload` or else on the example.

    Args:
        upload: The session's table and model.
        owner: The id of that session, which keeps its outputs private.
    """

    path = "your_data"
    title = "Your data"
    question = "Can I trust the intervals on my data?"
    settings_type = YourDataSettings

    def __init__(self, upload: TableProblem | None = None, owner: str = "") -> None:
        super().__init__()
        self.upload = upload
        self._owner = owner

    @property
    def _table_problem(self) -> TableProblem:
        return self.upload or load_example_table()

    @property
    def _row_count(self) -> int:
        return len(self._table_problem.design.table)

    def get_fixed_query(self) -> dict[str, str]:
        return {"uploaded": str(self.upload.population.d)} if self.upload else {}

    def _build_request(
        self, settings: ResolvedYourDataSettings, arms: Sequence[Arm], **changes: object
    ) -> SimulationRequest:
        """Build a request. A worker resolves its "auto" step sizes, since that can take a pilot run."""
        problem = self.upload or BreastCancerProblem()
        experiment = settings.build_experiment_for_problem(
            problem, list(arms), intervals=tuple(INTERVALS), **changes
        )
        return SimulationRequest(experiment, summarise_table_run, owner=self._owner)

    def _find_skip_reason(self, settings: ResolvedYourDataSettings) -> _SkipReason | None:
        if settings.burn_in is not None and settings.burn_in >= self._row_count:
            return _SkipReason.LONG_BURN_IN
        return _SkipReason.TOO_EXPENSIVE if settings.is_too_expensive(self._row_count) else None

    def build_requests(self, settings: ResolvedYourDataSettings) -> dict[str, SimulationRequest]:
        if settings.burn_in is not None and settings.burn_in >= settings.n:
            raise SettingsError(
                f"burn_in = {settings.burn_in:,} leaves nothing to average; "
                f"it must be below n = {settings.n:,}."
            )
        arms = settings.build_arms()
        main_request = self._build_request(settings, arms, checkpoints=settings.checkpoints)
        requests = {MAIN_REQUEST: thin_checkpoints(main_request)}
        if not self._find_skip_reason(settings):
            # A separate run rather than a checkpoint, since the automatic step sizes depend on n.
            requests[ONE_PASS_REQUEST] = self._build_request(
                settings,
                [arm.replace(label=arm.name + ONE_PASS_LABEL_SUFFIX) for arm in arms],
                n=self._row_count,
                checkpoints=[self._row_count],
                replications=settings.limit_replications(self._row_count, settings.replications),
            )
        return requests

    def build_experiments(self, settings: ResolvedYourDataSettings) -> dict[str, Experiment]:
        experiments = super().build_experiments(settings)
        return {name: experiment.resolved() for name, experiment in experiments.items()}

    def _build_headline(
        self,
        settings: ResolvedYourDataSettings,
        run: TableRunSummary | None,
        one_pass_comparison: IntervalComparison | None,
    ) -> Headline:
        table_name = "your table" if self.upload else "the breast cancer example"
        headline = Headline(f"On {table_name}", ": measuring…")
        if run and run.comparison:
            recommendation = run.comparison.recommendation
            headline = build_recommendation_headline(recommendation, table_name, settings.replications)
            bias = format_bias_sentences(run, run.comparison.outcomes[recommendation.arm_name][ORACLE])
            one_pass = self._find_skip_reason(settings) or format_one_pass_clause(one_pass_comparison)
            rest = f"{headline.rest} {bias} At n = {self._row_count:,}, the table's own rows, {one_pass}."
            headline = replace(headline, rest=rest)
        if settings.uploaded and not self.upload:
            return replace(headline, lead=f"The link's own data must be uploaded again. {headline.lead}")
        return headline

    def _format_details(self, settings: ResolvedYourDataSettings) -> str:
        population, design = self._table_problem.population, self._table_problem.design
        parts = [
            f"{'Your table' if self.upload else 'The example'} has {population.d} coefficients and "
            f"κ(H) = {round_significant(population.condition_number):,g}",
            design.notes[0].rstrip("."),
        ]
        if design.excluded_columns:
            parts.append(f"left out: {format_values(design.excluded_columns, 4)}")
        return " · ".join([*parts, settings.size_label])

    def build_content(self, settings: ResolvedYourDataSettings, outputs: SimulationOutputs) -> PageContent:
        problem = self._table_problem
        runs: dict[str, TableRunSummary] = {
            name: output.data for name, output in outputs.items() if output.data
        }
        run = runs.get(MAIN_REQUEST)
        comparison = run.comparison if run else None
        one_pass_comparison = runs[ONE_PASS_REQUEST].comparison if ONE_PASS_REQUEST in runs else None
        arms = [summary.arm for summary in run.arms] if run else settings.build_arms()
        chart_sections = [
            build_coverage_section(arms, settings.n, run),
            build_bias_section(arms, settings.n, run, is_quadratic=problem.population.loss.is_quadratic),
        ]
        if run:
            _add_captions(chart_sections, self.build_requests(settings)[MAIN_REQUEST].experiment, run)
        sections = [
            *chart_sections,
            interval_tables.build_status_section(comparison),
            interval_tables.build_remedy_section(comparison),
            interval_tables.build_measures_section(comparison, settings.n),
            interval_tables.build_one_pass_section(one_pass_comparison, self._row_count),
            build_import_section(problem),
            build_coefficient_section(problem),
            _build_step_size_section(
                summary.arm for run_summary in runs.values() for summary in run_summary.arms
            ),
        ]
        headline = self._build_headline(settings, run, one_pass_comparison)
        return PageContent(headline, sections, self._format_details(settings))

    def build_notes(self, settings: ResolvedYourDataSettings) -> list[str]:
        return NOTES
