"""The C kernels against torch's own operations in float64."""

import shutil

import pytest
import torch
from torch.nn import functional as F

from support import random_network
from tsloom.models.kernels import build
from tsloom.models.kernels.attention import attend
from tsloom.models.kernels.gate import gated
from tsloom.models.kernels.linear import Product
from tsloom.models.kernels.norm import RMSNorm
from tsloom.models.kernels.product import product
from tsloom.training.muon import orthogonalise

pytestmark = pytest.mark.skipif(not build.library("gate", 16), reason="needs a C compiler")


@pytest.fixture(autouse=True)
def kernels_on():
    with build.in_training():
        yield


def leaves(*shapes):
    seeded = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=seeded, requires_grad=True) for shape in shapes]


def with_gradients(function, inputs):
    output = function(*inputs)
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    return output, *torch.autograd.grad((output * probe).sum(), inputs, materialize_grads=True)


def check(ours, plain, inputs, tolerance=3e-5):
    expected = with_gradients(plain, [one.double() for one in inputs])
    got = with_gradients(ours, inputs)
    torch.testing.assert_close(got, expected, atol=tolerance, rtol=tolerance, check_dtype=False)


def check_attention(size, variates, asking, steps, causal, within):
    token = torch.arange(variates * steps)
    asked = token[: asking * steps, None]
    same = asked // steps == token // steps
    visible = (asked % steps >= token % steps) | (not causal)
    if within:
        along = torch.arange(3)[:, None, None] < within
        visible = torch.where(along, visible & same, asked % steps == token % steps)

    def plain(query, key, value, gaps):
        logits = torch.einsum("sqhd,skhd->shqk", query, key) / size**0.5
        logits = logits + gaps[:, None, None] * same * (not within)
        weights = logits.masked_fill(~visible, -torch.inf).softmax(-1)
        return torch.einsum("shqk,skhd->sqhd", weights, value)

    def ours(query, key, value, gaps):
        return attend(query, key, value, steps, causal, None if within else gaps, within)

    shapes = [(2, count * steps, 3, size) for count in (asking, variates, variates)]
    check(ours, plain, leaves(*shapes, 3))


@pytest.fixture
def compiler(monkeypatch):
    def use(command):
        monkeypatch.setenv("CC", command)
        build.library.cache_clear()

    yield use
    build.library.cache_clear()


@pytest.mark.parametrize("size", [4, 16, 36, 64])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 97), (3, 1, 33), (3, 3, 50), (70, 70, 3)])
@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("within", [0, 2])
def test_attention(size, shape, causal, within):
    check_attention(size, *shape, causal, within)


@pytest.mark.parametrize("flag", ["-mno-avx512f", "-mno-avx"])
def test_each_kernel_with_narrower_vectors(compiler, flag):
    compiler(f"cc {flag}")
    if not build.library("attention", 12):
        pytest.skip("not an x86 processor")
    for within in (0, 2):
        check_attention(12, 3, 3, 50, True, within)
    test_the_norm_and_its_rotation()
    test_the_gate(1)
    if torch.backends.mkldnn.is_available():
        test_a_product(64, 136, 7)
    test_a_symmetric_product_with_a_matrix_added(150, 500)


def test_sharp_attention_picks_one_key_and_a_bad_number_is_not_hidden():
    query, key, value = leaves(*[(1, 60, 1, 16)] * 3)
    best = (query[0, :, 0] @ key[0, :, 0].T).argmax(-1)
    torch.testing.assert_close(attend(1e6 * query, key, value, 60, False), value[:, best])
    key.detach()[0, 7, 0, 0] = torch.nan
    assert attend(query, key, value, 60, False).isnan().all()


def test_the_norm_and_its_rotation():
    norm, angle = RMSNorm(16, eps=1e-5), torch.arange(9.0)[:, None, None] / torch.arange(1, 9)
    turn = torch.stack([angle.cos(), angle.sin()], -1)

    def plain(rows, gain):
        pairs = torch.view_as_complex(F.rms_norm(rows, [16], gain, 1e-5).unflatten(-1, (8, 2)))
        return torch.view_as_real(pairs * (1j * angle[:7]).exp()).flatten(-2)

    rows, gain = leaves((2, 7, 3, 16), 16)
    norm.weight = torch.nn.Parameter(gain)
    check(lambda rows, _: norm.fused(rows, turn), plain, [rows, norm.weight])
    check(lambda x, _: norm(x), lambda x, g: F.rms_norm(x, [16], g, 1e-5), [rows, norm.weight])


@pytest.mark.parametrize("size", [1, 200])
def test_the_gate(size):
    inputs = leaves((4, 24), (4, 24))
    check(lambda a, b: gated(size * a, b), lambda a, b: F.silu(size * a) * b, inputs, 1e-4)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize(("tokens", "ins", "outs"), [(1, 24, 1), (101, 24, 40), (64, 136, 7)])
def test_a_product(tokens, ins, outs):
    check(Product.apply, F.linear, leaves((3, tokens, ins), (outs, ins)))


@pytest.mark.parametrize("shape", [(1, 1, 1), (49, 900, 65), (100, 30, 128), (7, 200, 2100)])
@pytest.mark.parametrize("flips", [(False, False), (False, True), (True, False), (True, True)])
def test_a_product_of_factors_in_either_layout(shape, flips):
    factors = [one.detach() for one in leaves(shape[:2], shape[1:])]
    laid = [one.T.contiguous().T if flip else one for one, flip in zip(factors, flips, strict=True)]
    expected = factors[0].double() @ factors[1].double()
    torch.testing.assert_close(product(*laid).double(), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize(("size", "inner"), [(5, 3), (64, 64), (150, 500)])
def test_a_symmetric_product_with_a_matrix_added(size, inner):
    factor, added = (one.detach() for one in leaves((size, inner), (size, size)))
    got = product(factor, factor.T, symmetric=True, scale=0.5, add=(-2.0, added + added.T))
    expected = 0.5 * factor.double() @ factor.T.double() - 2 * (added + added.T)
    torch.testing.assert_close(got.double(), expected, atol=5e-4, rtol=0)


@pytest.mark.parametrize("shape", [(128, 128), (130, 300), (300, 130)])
@pytest.mark.parametrize("decay", [0, 1, 2, 50, None])
def test_muon_maps_each_singular_value_by_its_quintic(shape, decay):
    left, _, right = torch.linalg.svd(leaves(shape)[0].detach().double(), full_matrices=False)
    rank = torch.arange(1, min(shape) + 1).double()
    values = 0 * rank if decay is None else rank**-decay
    (got,) = orthogonalise([(left * values @ right).float()])
    values = values / values.norm().clamp(min=1e-7)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    assert (got - left * values @ right).norm() <= 2e-3 * values.norm()


def gradients(**settings):
    network, (values,) = random_network(width=32, **settings), leaves((3, 4, 20))
    network(values.detach()).mean.square().sum().backward()
    return [one.grad for one in network.encoder.parameters()]


@pytest.mark.parametrize("attention", ["joint", "split"])
def test_the_threads_do_not_change_a_kernels_result(attention):
    inputs, threads, found = leaves(*[(3, 80, 4, 16)] * 3, 4), torch.get_num_threads(), []
    for count in (1, 3, threads):
        torch.set_num_threads(count)
        within = 3 * (attention == "split")
        found.append(with_gradients(lambda *x, w=within: attend(*x[:3], 20, True, x[3], w), inputs))
    torch.testing.assert_close(found[0], found[1], rtol=0, atol=0)


@pytest.fixture(scope="module")
def with_kernels():
    """Once, since each change of compiler throws the built kernels away."""
    with build.in_training():
        return {attention: gradients(attention=attention) for attention in ("joint", "split")}


@pytest.mark.parametrize("command", ["", "no-such-compiler", shutil.which("false")])
@pytest.mark.parametrize("attention", ["joint", "split"])
def test_without_a_compiler_the_gradients_are_the_same(with_kernels, compiler, command, attention):
    expected = with_kernels[attention]
    compiler(command)
    assert build.library("attention", 16) is None
    warnings = random_network().accelerate(torch.device("cpu"), False, False)
    assert ["No C compiler" in warning for warning in warnings] == [True] * bool(command)
    torch.testing.assert_close(gradients(attention=attention), expected, atol=1e-3, rtol=1e-3)
