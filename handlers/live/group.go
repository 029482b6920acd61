package live

import (
	"net/http"
	"time"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/views"
	view "drover/views/live"
)

func (p *Pages) watchGroup(r *http.Request) (<-chan struct{}, func()) {
	return p.fleet.Watch(handlers.LinkOf(r))
}

func (p *Pages) readGroup(r *http.Request) (any, drawer) {
	status := p.fleet.GroupStatus(r.Context(), handlers.LinkOf(r))
	return status, func(r *http.Request) (drawing, error) {
		if status.Group == nil {
			return drawing{}, status.Err
		}
		history, err := p.lastDay(r, status.Group.Link)
		if err != nil {
			return drawing{}, err
		}
		v := &view.Group{Group: status.Group, History: history, Filter: view.VMFilterOf(r.URL.Query()), Now: time.Now()}
		v.Silence, err = p.silenceOf(r, status.Group.Link)
		if err != nil {
			return drawing{}, err
		}
		if status.Group.Stateful() {
			v.Members = p.fleet.MembersStatus(r.Context(), status.Group.Link)
		}
		if v.Kept, err = p.service.Kept(r.Context(), handlers.Actor(r), status.Group.Link); err != nil {
			return drawing{}, err
		}
		v.Management, err = p.managementOf(r, status.Group, groupReading(status))
		return drawing{body: view.GroupBody(v)}, err
	}
}

func groupReading(status fleet.GroupStatus) view.Reading {
	readAt, staleAt := status.Group.Age()
	return view.Reading{Freshness: views.Freshness{ReadAt: readAt, StaleAt: staleAt}, Stale: problemOf(status.Err, status.Group.Link.Project)}
}
