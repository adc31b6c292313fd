"""LightGBM: one model for all steps of the horizon."""

from typing import Any

import numpy as np

from castclaw_gui.forecasting.onnx.graph import GraphBuilder
from castclaw_gui.forecasting.zoo import training
from castclaw_gui.forecasting.zoo.protocol import Fitted, Job

TREE_COUNT = 200
SETTINGS = {
    "learning_rate": 0.1,
    "feature_fraction": 0.4,
    "extra_trees": True,
    "min_data_in_leaf": 40,
    "max_bin": 63,
    "verbose": -1,
    "deterministic": True,
    "force_col_wise": True,
    # OpenMP's threads spin while they wait, which on a busy machine costs far more than it gains.
    "num_threads": 1,
}


def fit_model(job: Job) -> Fitted:
    """Fit gradient-boosted trees on the per-step features."""
    return training.fit_per_step_model(job, "gradient-boosted trees", _train_model)


def _train_model(examples: training.TrainingExamples, job: Job) -> bytes:
    import lightgbm

    loss = {"objective": "l2"} if job.seen.mean else {"objective": "huber", "alpha": 0.2}
    data = lightgbm.Dataset(examples.inputs, examples.outputs, weight=np.exp(-examples.age))
    booster = lightgbm.train(SETTINGS | loss, data, TREE_COUNT, callbacks=[lambda _: job.check()])
    return export_booster(booster, examples.inputs.shape[1])


def export_booster(booster: Any, feature_count: int) -> bytes:
    """Return `booster` as an ONNX TreeEnsembleRegressor. Its inputs must not be NaN."""
    nodes: list[tuple[int, int, str, int, float, int, int]] = []
    leaves: list[tuple[int, int, float]] = []
    for tree_id, info in enumerate(booster.dump_model()["tree_info"]):
        queue = [info["tree_structure"]]
        for node_id, node in enumerate(queue):
            if "leaf_value" in node:
                nodes.append((tree_id, node_id, "LEAF", 0, 0.0, 0, 0))
                leaves.append((tree_id, node_id, float(node["leaf_value"])))
            else:
                split = (node["split_feature"], node["threshold"], len(queue), len(queue) + 1)
                nodes.append((tree_id, node_id, "BRANCH_LEQ", *split))
                queue += [node["left_child"], node["right_child"]]
    names = ("treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids")
    attributes: dict[str, Any] = {
        f"nodes_{name}": list(column)
        for name, column in zip(names, zip(*nodes, strict=True), strict=True)
    }
    # Rounding a threshold down to float32 sends every float32 input the way that LightGBM does.
    exact = np.array(attributes["nodes_values"], dtype=float)
    rounded = exact.astype(np.float32)
    attributes["nodes_values"] = np.where(
        rounded > exact, np.nextafter(rounded, -np.inf), rounded
    ).tolist()
    for name, column in zip(
        ("treeids", "nodeids", "weights"), zip(*leaves, strict=True), strict=True
    ):
        attributes[f"target_{name}"] = list(column)
    graph = GraphBuilder()
    result = graph.add_node(
        "TreeEnsembleRegressor",
        "features",
        domain="ai.onnx.ml",
        n_targets=1,
        target_ids=[0] * len(leaves),
        **attributes,
    )
    return graph.to_bytes({"features": ["steps", feature_count]}, result)
