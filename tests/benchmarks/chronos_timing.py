"""Times one build of Chronos-2, for the speed benchmark. It runs in either tool's environment.

python chronos_timing.py WINDOWS.npy onnx|float32|bfloat16
"""

import json
import sys
import time

import numpy as np

STEP_COUNT = 24
BFLOAT16_WINDOW_COUNT = 7
"""bfloat16 is only timed, and takes seconds a forecast on a processor that has to emulate it."""


def load_onnx_forecaster():
    from castclaw_gui.forecasting.onnx import model_store
    from castclaw_gui.forecasting.zoo.pretrained import chronos

    session, _ = model_store.get_session("chronos-2", None)
    return lambda context, future: chronos.predict_quantiles(session, context, future)[:, 10]


def load_reference_forecaster(precision):
    import torch
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", dtype=getattr(torch, precision))

    def predict_median(context, future):
        past, known = (
            {str(k): row for k, row in enumerate(part[1:])} for part in (context, future)
        )
        task = {"target": context[0], "past_covariates": past, "future_covariates": known}
        return pipeline.predict([task], prediction_length=STEP_COUNT)[0][0, 10].float().numpy()

    return predict_median


def main():
    forecast = (
        load_onnx_forecaster() if sys.argv[2] == "onnx" else load_reference_forecaster(sys.argv[2])
    )
    seconds, errors = [], []
    is_scored = sys.argv[2] != "bfloat16"
    for window in np.load(sys.argv[1])[: None if is_scored else BFLOAT16_WINDOW_COUNT]:
        future = window[:, -STEP_COUNT:].copy()
        future[0] = np.nan
        start_time = time.perf_counter()
        point = forecast(window[:, :-STEP_COUNT], future)
        seconds.append(time.perf_counter() - start_time)
        errors.append(np.abs(point - window[0, -STEP_COUNT:]).mean())
    print(
        json.dumps({"Seconds": np.median(seconds), "MAE": np.mean(errors) if is_scored else None})
    )


if __name__ == "__main__":
    main()
