// Samples of other distributions, made from uniform and normal ones.

#include <cmath>

#include "graph/control.h"
#include "lower/lowering.h"
#include "lower/math/elementwise.h"
#include "lower/math/math.h"
#include "lower/math/order.h"
#include "lower/math/random.h"
#include "lower/math/reductions.h"
#include "lower/math/scan.h"

namespace pt2onnx::lower::math {
namespace {

Value uniform_like(Value x) { return random_uniform(x.shape(), computation_dtype(inexact_dtype(x.dtype()))); }

/// Exponential with rate 1, and never 0, since models divide by it and take its logarithm.
Value exponential_like(Value x) {
  const Value unit = uniform_like(x);
  return -op::Log(maximum(unit, std::numeric_limits<float>::min()));
}

Value bernoulli(Value x, const Operand& probability) {
  const Value unit = uniform_like(x);
  return cast(unit < convert(probability, unit.dtype()), x.dtype());
}

Value exponential(Value x, double rate) { return cast(exponential_like(x) / rate, x.dtype()); }

Value geometric(Value x, double probability) {
  return cast(op::Floor(exponential_like(x) / -std::log1p(-probability)) + 1, x.dtype());
}

Value cauchy(Value x, double median, double scale) {
  return cast(op::Tan((uniform_like(x) - 0.5) * kPi) * scale + median, x.dtype());
}

Value log_normal(Value x, double mean, double deviation) {
  return cast(op::Exp(random_normal(x.shape(), computation_dtype(x.dtype())) * deviation + mean), x.dtype());
}

Value multinomial(Value weights, Dim count, bool replacement) {
  weights = widen(weights);
  if (!replacement || count == 1) {
    // Each category arrives after an exponential time with its weight as the rate. The first ones win.
    return op::TopK(weights / exponential_like(weights), sizes({count})).indices;
  }
  const Value bounds = cumsum(weights, -1);
  const Value unit = random_uniform(with_size(weights.shape(), -1, count), weights.dtype());
  return search_sorted(bounds / slice(bounds, -1, -1, INT64_MAX), unit, true);
}

/// Applies `attempt` to the state, whose first tensor is the result, until no element is pending.
Value until_settled(const Values& initial, FunctionRef<Values(const Values& state, Value& pending)> attempt) {
  return loop(std::nullopt, Scalar(true).as(DType::kBool), initial, [&](Dim /*iteration*/, const Values& state) {
    Value pending;
    const Values next = attempt(state, pending);
    return LoopStep{.carried = next, .keep_going = any(pending, all_axes(pending))};
  })[0];
}

/// The number of arrivals, `gap()` apart, before the time is up.
Value count_arrivals(Value time, FunctionRef<Value()> gap) {
  return until_settled({full_like(time, 0), time}, [&](const Values& state, Value& pending) {
    const Value left = state[1] - gap();
    pending = (left >= 0) & (left < kInfinity);
    return Values{state[0] + cast(pending, time.dtype()), left};
  });
}

Value poisson(Value rate) {
  const Value time = cast(rate, DType::kFloat64);
  return cast(count_arrivals(time, [&] { return exponential_like(time); }), rate.dtype());
}

Value binomial(Value count, Value probability) {
  const Value trials = expand(cast(count, DType::kFloat64), broadcast(count.shape(), probability.shape()));
  const Value rate = op::Abs(log1p(-cast(probability, DType::kFloat64)));
  return cast(count_arrivals(trials, [&] { return op::Floor(exponential_like(trials) / rate) + 1; }), count.dtype());
}

/// Marsaglia and Tsang's rejection method, for the shape `alpha + 1`, scaled down to the shape alpha.
Value standard_gamma(Value alpha) {
  const Value d = alpha + 2.0 / 3;
  const Value waiting = full_like(alpha, -1);
  const Value boosted = until_settled({waiting}, [&](const Values& state, Value& pending) {
    const Value z = random_normal(alpha.shape(), alpha.dtype());
    const Value v = power(1 + z / op::Sqrt(d * 9), 3);
    const Value accepted = -exponential_like(alpha) < z * z * 0.5 + d * (1 - v + op::Log(v));
    const Value sample = where((state[0] < 0) & accepted, d * v, state[0]);
    pending = (sample < 0) & (d > 0) & (d < kInfinity);
    return Values{sample};
  });
  return maximum(boosted * op::Exp(-exponential_like(alpha) / alpha), std::numeric_limits<float>::min());
}

Value dirichlet(Value alpha) {
  const Value gammas = standard_gamma(alpha);
  return gammas / reduce_sum(gammas, {-1}, true);
}

}  // namespace

void register_distributions(Registry& r) {
  constexpr std::string_view kCounts = "The time that it takes grows with the largest sample.";
  r.add("bernoulli", [](Value p) { return bernoulli(p, p); });
  r.add("bernoulli.p bernoulli.Tensor", bernoulli);
  r.add("exponential", exponential);
  r.add("geometric", geometric);
  r.add("cauchy", cauchy);
  r.add("log_normal", log_normal);
  r.add("multinomial", multinomial);
  r.add("poisson", poisson).limit(kCounts);
  r.add("binomial", binomial).limit(kCounts);
  r.add("_standard_gamma", widened<standard_gamma>);
  r.add("_sample_dirichlet", widened<dirichlet>);
}

}  // namespace pt2onnx::lower::math
