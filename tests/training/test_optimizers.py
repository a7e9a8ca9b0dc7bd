import pytest
import torch

from exposure_bias.modeling.training.optimizers import Optimizer
from exposure_bias.modeling.training.settings import TrainingSettings


def optimizer_of(kind, values, of_output):
    settings = TrainingSettings(optimizer=kind, learning_rate=0.1, output_learning_rate=0.02, weight_decay=0)
    return Optimizer(torch.nn.ParameterList(values), torch.nn.ParameterList(of_output), settings)


@pytest.mark.parametrize(("ours", "theirs"), [("adamw", torch.optim.Adam), ("adagrad", torch.optim.Adagrad)])
def test_steps_equal_torch_optim_after_averaging_and_clipping(ours, theirs):
    torch.manual_seed(0)
    fast = [torch.nn.Parameter(torch.randn(size)) for size in (70, 3, 5)]
    plain = [value.detach().clone().requires_grad_() for value in fast]
    optimizer = optimizer_of(ours, fast, fast[2:])
    reference = theirs([{"params": plain[:2], "lr": 0.1}, {"params": plain[2:], "lr": 0.02}])
    for step, scale in enumerate([0.1, 30, 1, 8]):  # on both sides of the clip
        optimizer.rate_factor = 1 / (step + 1)
        for group, rate in zip(reference.param_groups, [0.1, 0.02], strict=True):
            group["lr"] = rate / (step + 1)
        for index, (one, other) in enumerate(zip(fast, plain, strict=True)):
            one.grad = None if (step, index) in [(1, 1), (2, 2)] else scale * torch.randn_like(one)
            other.grad = None if one.grad is None else one.grad / 7
        torch.testing.assert_close(optimizer.step(7, clip=2), torch.nn.utils.clip_grad_norm_(plain, 2))
        reference.step()
        torch.testing.assert_close(fast, plain)
        if step == 1:  # as when a checkpoint of an earlier release is resumed
            optimizer = optimizer_of(ours, fast, fast[2:])
            optimizer.restore(reference.state_dict()["state"])


@pytest.mark.parametrize("kind", ["adamw", "adagrad"])
def test_a_step_reads_nothing_back_from_the_device(kind):
    value = torch.nn.Parameter(torch.zeros(3, device="meta"))
    value.grad = torch.zeros_like(value)
    assert optimizer_of(kind, [value], []).step(7, clip=2).is_meta
