from prsgd_ui.web.router import route

route()
