from prsgd_ui.router import route

route()
