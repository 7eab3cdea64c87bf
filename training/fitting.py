"""Gradient descent on the network that `calibrated/scoring/network.py` defines."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from dwm_comparators.calibrated.features.feature_names import TABLE_FEATURES
from dwm_comparators.calibrated.scoring.network import Arithmetic, logits
from pipeline.api import Array
from training.examples import Examples

CHANNELS, GATE, WIDE, NARROW = 6, 32, 64, 32
TABLES_IN_A_STEP, PAIRS_IN_A_STEP = 24, 24
LEARNING_RATE, WEIGHT_DECAY = 0.02, 0.03
# Real tables differ from invented ones, so noise keeps the network from relying on exact values.
FIELD_NOISE, CONTEXT_NOISE, TABLE_NOISE, PAIR_NOISE = 0.06, 0.04, 0.1, 0.12
TABLE_FEATURE_COUNT = len(TABLE_FEATURES)  # the last columns of the context

DIFFERENTIABLE = Arithmetic(
    jnp, jnp.matmul, lambda pair_features, shares: jnp.einsum("pfa,fc->pca", pair_features, shares)
)


def fit(tables: list[Examples], seed: int, members: int, steps: int) -> dict[str, Array]:
    """Fit an ensemble of `members` networks, and return their weights stacked by layer."""
    data = {name: np.stack([table[name] for table in tables]) for name in tables[0]}
    optimizer = _optimizer(steps)

    def step(weights: Any, state: Any, batch: Any) -> tuple[Any, Any, Any]:
        loss, gradient = jax.value_and_grad(_loss)(weights, batch)
        updates, state = optimizer.update(gradient, state, weights)
        return optax.apply_updates(weights, updates), state, loss

    compiled_step = jax.jit(step)
    fitted = []
    for member in range(members):
        rng = np.random.default_rng([seed, member])
        weights = _initial(data, rng)
        state = optimizer.init(weights)
        losses = []
        for _ in range(steps):
            weights, state, loss = compiled_step(weights, state, _batch(data, rng))
            losses.append(float(loss))
        print(
            f"  fitted to {len(tables)} tables: loss {np.mean(losses[-steps // 10 :]):.4f}",
            flush=True,
        )
        fitted.append(weights)
    return {name: np.stack([weights[name] for weights in fitted]) for name in fitted[0]}


def _optimizer(steps: int) -> Any:
    """Muon reaches a lower loss here than Adam does in three times as many steps."""
    schedule = optax.warmup_cosine_decay_schedule(0, LEARNING_RATE, steps // 20, steps)
    muon = optax.contrib.muon(schedule, weight_decay=WEIGHT_DECAY)
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


def _initial(data: Examples, rng: np.random.Generator) -> dict[str, Array]:
    pooled, ratios = (CHANNELS + 3) * data["pair_features"].shape[-1], (CHANNELS + 3) * 3
    shapes = {
        "field": (data["field_features"].shape[-1], GATE),
        "channels": (GATE, CHANNELS),
        "pair": (pooled + ratios + data["context"].shape[-1], WIDE),
        "hidden": (WIDE, NARROW),
        "output": (NARROW, 1),
    }
    weights = {name: rng.normal(0, (2 / shape[0]) ** 0.5, shape) for name, shape in shapes.items()}
    weights |= {f"{name} bias": np.zeros(shape[1]) for name, shape in shapes.items()}
    weights["table"] = np.zeros((2 * ratios, WIDE))
    return {name: values.astype(np.float32) for name, values in weights.items()}


def _batch(data: Examples, rng: np.random.Generator) -> Examples:
    """Draw some pairs from each of some tables, with noise added to their features."""

    def noise(size: float, *shape: int) -> Array:
        return size * rng.standard_normal(shape, np.float32)

    tables = rng.integers(len(data["same"]), size=TABLES_IN_A_STEP)
    pairs = rng.integers(data["same"].shape[1], size=(TABLES_IN_A_STEP, PAIRS_IN_A_STEP))
    batch = {
        name: data[name][tables[:, None], pairs]
        for name in ("pair_features", "context", "same", "weight")
    }
    field_features, typical = data["field_features"][tables], data["typical"][tables]
    context = batch["context"] + noise(CONTEXT_NOISE, *batch["context"].shape)
    context[:, :, -TABLE_FEATURE_COUNT:] += noise(
        TABLE_NOISE, TABLES_IN_A_STEP, 1, TABLE_FEATURE_COUNT
    )
    return batch | {
        "context": context,
        "field_features": field_features + noise(FIELD_NOISE, *field_features.shape),
        "typical": typical * np.exp(noise(0.3, *typical.shape)),
        "scale": np.exp(noise(PAIR_NOISE, TABLES_IN_A_STEP, *typical.shape[2:])),
    }


def _loss(weights: Any, batch: Any) -> Any:
    def of_table(table: Any) -> Any:
        pair_features = table["pair_features"].astype(jnp.float32) * table["scale"]
        return logits(
            weights,
            table["field_features"],
            table["typical"],
            pair_features,
            table["context"],
            DIFFERENTIABLE,
        )

    losses = optax.sigmoid_binary_cross_entropy(jax.vmap(of_table)(batch), batch["same"])
    return (losses * batch["weight"]).mean()
