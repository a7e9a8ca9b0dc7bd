"""Every test here runs on the stand-in device, and on a GPU where there is one.

`make gpu-check` runs this folder where the workflow's libraries are not installed, so it imports none of them.
"""

import pytest
import stand_in
import torch

from exposure_bias.modeling.training import devices


@pytest.fixture(params=["stand-in", "cuda"])
def device(request):
    if request.param == "stand-in":
        with stand_in.stand_in():
            yield stand_in.DEVICE
    elif torch.cuda.is_available():
        yield devices.set_up("cuda", 1)
    else:
        pytest.skip("no GPU")
