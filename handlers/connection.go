package handlers

import (
	"io"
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

func downloadRole(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	w.Header().Set("Content-Disposition", "attachment; filename=drover-role.yaml")
	_, _ = io.WriteString(w, gcp.Role()) // a browser that has gone needs no answer
}
