import pytest
import torch

from exposure_bias.kernels import products


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.float32, 1e-6), (torch.bfloat16, 4e-3)])
@pytest.mark.parametrize("rows", [0, 1, 16, 37])
def test_linear_equals_the_product_in_double_precision(precision, tolerance, rows):
    torch.manual_seed(0)
    inputs, weight, bias = (torch.randn(shape).to(precision) for shape in ((rows, 70), (1001, 70), (1001,)))
    assert weight.numel() >= products.SMALL
    wanted = inputs.double() @ weight.double().T + bias.double()
    for form in (weight, weight.T.contiguous().T, *[products.packed(weight)] * bool(rows)):
        got = products.linear(inputs, form, bias)
        assert (got.shape, got.dtype) == (wanted.shape, precision)
        assert (got - wanted).norm() <= tolerance * wanted.norm()
