package live

import (
	"net/http"

	"github.com/a-h/templ"

	"drover/handlers"
	view "drover/views/live"
)

func (p *Pages) readCosts(r *http.Request) (any, drawer) {
	all := p.fleet.Overview(r.Context())
	return all, func(r *http.Request) (drawing, error) {
		overview, prices := handlers.Visible(r, all), p.fleet.Prices()
		v := view.NewCosts(projectsOf(overview.Projects), overview.Groups, view.FilterOf(r.URL.Query()), prices.List)
		if len(overview.Projects) > 0 { // Google may not name the project that it charges the call to
			v.CatalogueFault = problemOf(prices.Err, overview.Projects[0].Project)
		}
		return drawing{body: view.CostsBody(v), whole: func() templ.Component { return view.CostsPage(v) }}, nil
	}
}
