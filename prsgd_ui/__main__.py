from prsgd_ui.cli import app

app(prog_name="prsgd")
