"""Reduce a request's checkpoints to keep it within a server's memory limit."""

from dataclasses import replace

from prsgd_ui.page_model.requests import SimulationRequest

_MAX_BYTES = 90e6  # Below the default of `ServerLimits.budget_megabytes`.


def thin_checkpoints(request: SimulationRequest) -> SimulationRequest:
    """Keep every k-th checkpoint, counting back from the last, for the smallest k within `_MAX_BYTES`."""
    all_checkpoints = [int(step) for step in request.experiment.steps]
    for stride in range(2, len(all_checkpoints) + 1):
        if request.estimated_bytes <= _MAX_BYTES:
            break
        checkpoints = sorted(all_checkpoints[::-stride])
        request = replace(request, experiment=request.experiment.replace(checkpoints=checkpoints))
    return request
