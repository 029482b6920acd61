package live

import (
	"net/http"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/fleet"
	view "drover/views/live"
)

func (p *Pages) drawImages(r *http.Request) (drawing, error) {
	filter := view.FilterOf(r.URL.Query())
	var projects []fleet.ProjectStatus
	var lists [][]fleet.Image
	for _, listed := range handlers.Lists(r, p.service, p.fleet.Images) {
		if filter.Project == "" || filter.Project == listed.Project {
			projects, lists = append(projects, projectStatusOf(listed)), append(lists, listed.Value.Items)
		}
	}
	v := view.NewImages(projectsOf(projects), filter, fleet.MergeImages(lists...))
	return drawing{body: view.ImagesBody(v), whole: func() templ.Component { return view.ImagesPage(v) }}, nil
}
