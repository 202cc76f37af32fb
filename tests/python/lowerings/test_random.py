"""Random operators, judged by statistics of so many samples that the tolerance is over ten standard errors."""

import torch
import torch.nn.functional as F

from harness import case, f32, table

MANY = torch.ones(200_000)


def statistics(*samplers):
    def model(x):
        samples = [sampler(x).double() for sampler in samplers]
        return [torch.stack([sample.mean(), sample.std()]) for sample in samples]

    return model


def sampled(name, *samplers):
    return case(name, statistics(*samplers), MANY, rtol=0.02, atol=0.04)


test_distributions = table(
    sampled(
        "uniform_and_normal",
        torch.rand_like,
        lambda x: torch.randn_like(x) * torch.randn_like(x),
        lambda x: torch.rand_like(x, dtype=torch.float16) < 1,
        lambda x: torch.randint_like(x, 2, 6),
        lambda x: torch.normal(x, 0.5),
        lambda x: x.clone().uniform_(-2, 1),
        lambda x: x.clone().normal_(3, 0.5),
    ),
    sampled(
        "by_inversion",
        lambda x: torch.bernoulli(x * 0.3),
        lambda x: x.clone().bernoulli_(0.8),
        lambda x: x.clone().exponential_(2),
        lambda x: x.clone().geometric_(0.6),
        lambda x: x.clone().log_normal_(0, 0.4),
        lambda x: x.clone().cauchy_(1, 2).atan(),
        lambda x: torch.multinomial(x[:4] * torch.tensor([1, 0, 5, 2]), len(MANY), True),
        lambda x: torch.multinomial(x[:, None] * torch.tensor([1, 0, 5, 2]), 2)[:, 1],
    ),
    sampled(
        "by_loops",
        lambda x: torch.poisson(x * 2),
        lambda x: torch.binomial(x * 5, x * 0.3),
        lambda x: torch._standard_gamma(x * 0.6),
    ),
    sampled(
        "dropout",
        lambda x: F.dropout(x, 0.3),
        lambda x: F.dropout1d(x.view(1, -1, 2), 0.3).diff(),
        lambda x: F.alpha_dropout(x, 0.3, True),
        lambda x: F.rrelu(-x, training=True),
    ),
    case("permutation", lambda x: torch.randperm(x.shape[0]).sort().values, f32("n")),
    case(
        "shapes", lambda x: (torch.rand(x.shape), torch.randn(()), torch.randint(5, x.shape)), f32("n", 2), values=False
    ),
)
