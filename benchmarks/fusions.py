"""Each fusion for ONNX Runtime, kept or not, beside the nodes that it would replace."""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from timing import Run, graph_run, race

Trial = tuple[str, Run, Run]
MS = "com.microsoft"
RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32) * np.float32(0.05)


def pair(title: str, plain: str, fused: str, feed: dict[str, Any], weights: dict[str, Any]) -> Trial:
    return title, graph_run(plain, feed, weights), graph_run(fused, feed, weights)


def heads(name: str, order: str = "0,2,1,3") -> str:
    return f"{name}r = Reshape({name}, apart) {name}t = Transpose<perm=[{order}]>({name}r) "


def attention() -> Iterator[Trial]:
    shapes = {"apart": np.array([0, 0, -1, 64]), "joined": np.array([0, 0, -1])}
    join = "u = Transpose<perm=[0,2,1,3]>(o) y = Reshape(u, joined)"
    plain = heads("q") + heads("k") + heads("v")
    for length in (128, 384):
        feed = {name: floats(1, length, 768) for name in "qkv"} | {"b": floats(1, 1, length, length)}
        fused = f"y = {MS}.MultiHeadAttention<num_heads=12>(q, k, v, , , b)"
        yield pair(
            f"MultiHeadAttention, {length} tokens", f"{plain} o = Attention(qt, kt, vt, b) {join}", fused, feed, shapes
        )
    feed = {"q": floats(1, 1, 576), "k": floats(1, 1, 192), "v": floats(1, 1, 192), "b": floats(1, 1, 1, 1024)}
    feed |= {"pk": floats(1, 3, 1023, 64), "pv": floats(1, 3, 1023, 64)}
    feed |= {"last": np.array([1023], np.int32), "total": np.array(1024, np.int32)}
    plain += f"ak = Concat<axis=2>(pk, kt) av = Concat<axis=2>(pv, vt) o = Attention(qt, ak, av, b) {join}"
    fused = f"y, ak, av = {MS}.GroupQueryAttention<num_heads=9, kv_num_heads=3>(q, k, v, pk, pv, last, total, , , , b)"
    copying = graph_run(plain, feed, shapes, {"ak": "", "av": ""})
    yield "GroupQueryAttention, token 1,024, cache copied", copying, graph_run(fused, feed, {}, {"ak": "", "av": ""})
    feed = feed | {"pk": floats(1, 3, 1024, 64), "pv": floats(1, 3, 1024, 64)}
    yield "GroupQueryAttention, token 1,024, in place", copying, graph_run(fused, feed, {}, {"ak": "pk", "av": "pv"})
    feed = {"q": floats(1, 128, 576), "whole": floats(1, 1, 128, 64), "half": floats(1, 128, 32)}
    plain = heads("q") + "a, b = Split<axis=3, num_outputs=2>(qt) n = Neg(b) t = Concat<axis=3>(n, a) "
    plain += f"c = Mul(qt, whole) s = Mul(t, whole) o = Add(c, s) {join}"
    yield pair("RotaryEmbedding, 128 tokens", plain, "y = RotaryEmbedding<num_heads=9>(q, half, half)", feed, shapes)


def norms() -> Iterator[Trial]:
    feed, weights = {"x": floats(1, 128, 768), "z": floats(1, 128, 768)}, {"g": floats(768), "b": floats(768)}
    fused = f"y = {MS}.SkipLayerNormalization(x, z, g, b)"
    yield pair("SkipLayerNormalization", "s = Sum(x, z) y = LayerNormalization(s, g, b)", fused, feed, weights)
    fused = f"y, , , s = {MS}.SkipSimplifiedLayerNormalization(x, z, g)"
    yield pair("SkipSimplifiedLayerNormalization", "s = Add(x, z) y = RMSNormalization(s, g)", fused, feed, weights)
    yield pair("BiasGelu", "s = Add(x, b) y = Gelu(s)", f"y = {MS}.BiasGelu(x, b)", feed, weights)


def projections() -> Iterator[Trial]:
    def layers(groups: list[list[int]], count: int, tokens: int) -> Run:
        body, weights, results = "", {}, []
        for index, widths in enumerate(groups * count):
            weights |= {f"w{index}": floats(576, sum(widths)), f"s{index}": np.array(widths)}
            parts = [f"p{index}_{part}" for part in range(len(widths))]
            body += f"{f'm{index}' if widths[1:] else parts[0]} = MatMul(x, w{index}) "
            body += f"{', '.join(parts)} = Split<axis=2>(m{index}, s{index}) " if widths[1:] else ""
            results += parts
        return graph_run(f"{body} y = Concat<axis=2>({', '.join(results)})", {"x": floats(1, tokens, 576)}, weights)

    for tokens, count in ((1, 10), (128, 1)):
        apart, packed = [[576], [192], [192], [1536], [1536]], [[576, 192, 192], [1536, 1536]]
        yield f"Packed projections, {tokens} at a time", layers(apart, count, tokens), layers(packed, count, tokens)


def experts() -> Iterator[Trial]:
    """transformers' block as pt2onnx writes it by default, with each expert's product on its own rows, and fused."""
    import torch
    from timing import session
    from transformers.models.mixtral.modeling_mixtral import MixtralConfig, MixtralSparseMoeBlock

    import pt2onnx

    config = MixtralConfig(hidden_size=512, intermediate_size=512, num_local_experts=32, num_experts_per_tok=4)
    config._experts_implementation = "grouped_mm"
    block = MixtralSparseMoeBlock(config).eval()
    for weight in block.parameters():
        torch.nn.init.normal_(weight, std=0.05)
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {1: "tokens"}}}
    programs = (pt2onnx.export(block, (torch.randn(1, 9, 512),), target=name, **axes) for name in (None, "onnxruntime"))
    plain, fused = (session(program.model_proto.SerializeToString()) for program in programs)
    for tokens in (1, 128):
        feed = {"x": floats(1, tokens, 512) * 20}
        yield (
            f"MoE, 4 of 32 experts, {tokens} at a time",
            partial(plain.run, None, feed),
            partial(fused.run, None, feed),
        )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Fusion | Without, µs | With, µs | Ratio |\n| --- | --- | --- | --- |")
    for trials in (attention, norms, projections, experts):
        for title, plain, fused in trials():
            times = race({"plain": plain, "fused": fused}, 21)
            ratio = times["fused"] / times["plain"]
            print(f"| {title} | {times['plain'] * 1e6:,.0f} | {times['fused'] * 1e6:,.0f} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
