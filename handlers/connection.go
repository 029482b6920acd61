package handlers

import (
	"net/http"

	"drover/internal/gcp"
	"drover/views"
)

func (p *Pages) showConnection(w http.ResponseWriter, r *http.Request) error {
	connections, err := p.service.Connections(r.Context(), Actor(r))
	if err != nil {
		return err
	}
	explain := func(err error, project string) views.Problem { return Explain(err, project).Problem }
	return Render(w, r, http.StatusOK, views.ConnectionPage(connections, explain))
}

func downloadRole(w http.ResponseWriter, _ *http.Request) error {
	return download(w, "application/yaml", "drover-role.yaml", []byte(gcp.Role()))
}
