"""Copies into a project the pretrained models that it otherwise names only by their hash."""

from castclaw_gui.forecasting.onnx import model_store
from castclaw_gui.forecasting.zoo import model_registry
from castclaw_gui.project import events as ev
from castclaw_gui.project.record import Record
from castclaw_gui.system.errors import InvalidInputError


def embed_models(record: Record) -> tuple[ev.Event[ev.Payload], ...]:
    """Store each pretrained model that `record` used but lacks, and return the saved events."""
    runs = [
        e
        for e in record.state.list_events(ev.ModelRun)
        if e.payload.model not in record.state.embedded_models
    ]
    checkpoint_names = []
    for name, run in {e.payload.model: e for e in runs}.items():
        spec = model_registry.get_spec(name)
        if spec.is_checkpoint:
            checkpoint_names.append(name)
        if spec.is_checkpoint or spec.fitting != "pretrained":
            continue
        expected_hash = run.payload.fits[-1].onnx
        content = model_store.read_replaced_model(expected_hash) or model_store.read_model(name)
        if record.store_blob(content) != expected_hash:
            record.discard()
            raise InvalidInputError(
                f"This machine's {name} is not the file that the project ran"
                f" (SHA-256 {expected_hash}); embed it on the machine that has that file."
            )
        text = f"The project now holds {name} ({len(content) / 1e6:,.1f} MB), and runs that copy."
        record.add_event(
            ev.ModelEmbedded(
                title=f"Embedded {name}", text=text, model=name, content=expected_hash
            ),
            run.id,
        )
    events = record.save()
    if checkpoint_names:
        raise InvalidInputError(
            f"A project cannot hold {', '.join(checkpoint_names)}, which torch runs; install it on"
            " the other machine with `castclaw models add`. Every other model is embedded."
        )
    return events
