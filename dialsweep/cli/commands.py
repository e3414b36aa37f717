"""The list of commands, in the order of `--help`."""

import typer

from dialsweep.cli import init, models, sweeps

app = typer.Typer(
    help="Finds the best way to adapt a dialogue-understanding model to a new domain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    init.init,
    sweeps.check,
    sweeps.run,
    sweeps.status,
    sweeps.report,
    sweeps.stop,
    models.export,
    models.suggest,
    sweeps.train,
    sweeps.pretrain,
    models.evaluate,
    models.compare,
    models.predict,
):
    app.command()(command)
app.command(hidden=True)(sweeps.head)
