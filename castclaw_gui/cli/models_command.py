"""`castclaw models`: lists, fetches, adds and embeds forecasters."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from castclaw_gui.cli.exit_status import EXIT_SUCCESS


def add_parser(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    """Add `castclaw models` and its actions to `commands`."""
    parser = commands.add_parser("models", help="list, fetch, add or embed forecasters")
    parser.set_defaults(run=_list_models)
    actions = parser.add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="show every forecaster").set_defaults(run=_list_models)
    fetch = actions.add_parser("fetch", help="download a pretrained model from huggingface.co")
    fetch.add_argument(
        "model",
        help='chronos-2 or, with the "chronos" extra, a repository such as amazon/chronos-3-small',
    )
    fetch.add_argument("--name", help="what to call a repository's model (default: its own name)")
    fetch.add_argument("--again", action="store_true", help="replace the one that is installed")
    fetch.set_defaults(run=_fetch_model)
    add = actions.add_parser("add", help="add your own model, or one fetched elsewhere")
    add.add_argument("file", type=Path, help="an ONNX file, or the directory of a Chronos model")
    add.add_argument("--name", help="what to call your own model (default: the file's name)")
    add.set_defaults(run=_add_model)
    embed = actions.add_parser("embed", help="copy a project's pretrained models into it")
    embed.add_argument("project", type=Path)
    embed.set_defaults(run=_embed_models)


def _list_models(options: argparse.Namespace) -> int:
    from castclaw_gui.forecasting.zoo import model_registry

    for spec in model_registry.list_specs():
        features = ["covariates"] * spec.supports_covariates + ["holidays"] * spec.supports_holidays
        detail = f"; uses {' and '.join(features)}" if features else ""
        if remedy := model_registry.describe_missing_requirement(spec):
            detail += f" (not installed: {remedy})"
        print(f"{spec.name:23} {spec.family:12} {spec.description}{detail}")
    return EXIT_SUCCESS


@contextmanager
def _show_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    with tqdm(desc=title, unit="B", unit_scale=True, delay=0.5, file=sys.stderr) as bar:

        def report_progress(received_bytes: int, total_bytes: int) -> None:
            bar.total = total_bytes
            bar.update(received_bytes - bar.n)

        yield report_progress


def _fetch_model(options: argparse.Namespace) -> int:
    from castclaw_gui.forecasting import model_installer
    from castclaw_gui.forecasting.onnx import model_store
    from castclaw_gui.forecasting.zoo.pretrained import hub_store
    from castclaw_gui.system.errors import InvalidInputError

    name, is_repository = options.model, "/" in options.model
    if is_repository:
        name = model_installer.resolve_checkpoint_name(options.model, options.name)
        path, is_installed = hub_store.get_directory(name), name in hub_store.list_model_names()
    elif options.name:
        raise InvalidInputError("--name applies only to a repository, given as OWNER/NAME.")
    else:
        path = model_store.get_model_path(name)
        is_installed = name in model_store.load_cards() and name in model_store.list_model_names()
    if is_installed and not options.again:
        print(f"{name} is already here: {path}")
        print("To download it and build it anew, add --again.")
        return EXIT_SUCCESS
    with _show_progress(name) as report_progress:
        if is_repository:
            model_installer.fetch_checkpoint(
                options.model, report_progress, name=name, replace_existing=True
            )
        else:
            model_installer.fetch_model(name, report_progress)
    print(f"{name} is ready: {path}")
    if is_repository:
        print(f"Each new run will test it. Read its licence on the page of {options.model}.")
    print(
        f"To use it on an offline machine, copy that {'directory' if is_repository else 'file'}"
        " there and run `castclaw models add` on it."
    )
    return EXIT_SUCCESS


def _add_model(options: argparse.Namespace) -> int:
    from castclaw_gui.forecasting import model_installer

    name = model_installer.add_model(options.file, options.name)
    print(f"Added {name}. To forecast with it alone, pass --models {name}.")
    return EXIT_SUCCESS


def _embed_models(options: argparse.Namespace) -> int:
    from castclaw_gui.api.project import Project

    with Project.open(options.project) as project:
        texts = project.embed_models()
    print("\n".join(texts) or f"{options.project} already holds every model that it has run.")
    return EXIT_SUCCESS
