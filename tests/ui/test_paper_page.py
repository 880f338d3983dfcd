"""The Paper page's captions. test_paper.py covers the studies and the scorecard."""

from prsgd_core.diagnosis.assessment import UnrelatedFailure
from prsgd_core.diagnosis.causes import Cause
from prsgd_core.diagnosis.messages import format_inconclusive_note
from prsgd_core.paper.study import study
from prsgd_core.tuning.transient import start_up
from prsgd_ui.pages.menu import PAGES
from support import pages

PAGE = PAGES["paper"]


def test_the_stored_stress_test_has_no_warning_in_its_caption():
    experiment = study("stress")
    for arm in experiment.arms:
        transient = start_up(experiment.problem.population, arm, experiment.n)
        # Only the slope's precondition is unmet, which does not make the run inconclusive.
        assert transient.find_unmet_precondition(slope=True)
        assert transient.find_unmet_precondition(slope=False) is None
    _, _, content = pages.render_page(PAGE, {})
    assert pages.get_charts(content)["stress-coverage"].caption.endswith(f"seed {experiment.seed}.")


def test_a_reruns_caption_and_headline_give_the_same_diagnosis():
    _, outputs, content = pages.render_page(PAGE, {"rerun": "stress", "n": 5000, "replications": 8})
    reason = outputs["stress"].data.diagnoses["SA-RMSProp"].inconclusive_reason
    assert reason == UnrelatedFailure(Cause.LONG_STEPS)
    note = format_inconclusive_note("SA-RMSProp", reason)
    live_section, _ = content.sections
    assert note in live_section.caption
    assert note in content.headline.rest
