package alert

import (
	"cmp"
	"slices"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
)

// No group's trouble shows in a project, a zone or a region that cannot be read, so such a place has an alert of its own.

const (
	// everyGroup is the name in the link of a place's alert. A whole project's has no location.
	everyGroup = "*"
	// Google is left unreadableGrace to answer again before an alert opens, and then unreadablePatience before it is announced.
	unreadableGrace    = time.Minute
	unreadablePatience = 4 * time.Minute
)

// OfPlace reports whether an alert is about a place that cannot be read, and not about one group.
func OfPlace(a db.Alert) bool { return a.Group.Name == everyGroup }

// places lists the projects, and the zones and regions that were left out and have groups.
func (r readings) places() (links []plan.Link) {
	for _, project := range r.Projects {
		place := plan.Link{Project: project.Project, Collection: plan.Groups, Name: everyGroup}
		links = append(links, place)
		for _, scope := range project.Unreachable {
			place.Location = plan.ShortName(scope)
			if slices.ContainsFunc(r.Groups, func(g *fleet.Group) bool { return g.Link.Project == place.Project && g.Link.Location == place.Location }) {
				links = append(links, place)
			}
		}
	}
	return links
}

// ofPlace says nothing of a zone or a region while its whole project cannot be read, nor of a place whose reads have only just begun to fail.
func (r readings) ofPlace(place plan.Link) reading {
	project := r.Project(place.Project)
	problem := &fleet.Problem{Kind: "unreadable", Title: "Drover cannot read " + placeName(place)}
	switch {
	case r.now.Sub(project.UnreadSince[place.Location]) < unreadableGrace:
		return reading{}
	case project.Err != nil && place.Location == "":
		cause, _ := gcp.Explain(project.Err, place.Project)
		problem.Cause, problem.Next = cmp.Or(cause, project.Err.Error()), "Open Drover's Connection page, which tests the project and says what to mend."
		return reading{at: r.now, problem: problem}
	case project.Err != nil:
		return reading{}
	case project.LeftOut(place.Location):
		problem.Cause, problem.Next = "Google leaves it out of its lists.", "Look for an outage at https://status.cloud.google.com."
	default:
		problem = nil
	}
	return reading{at: project.ReadAt.Truncate(time.Millisecond), problem: problem}
}

func placeName(place plan.Link) string {
	if place.Location == "" {
		return "project " + place.Project
	}
	return place.Location + " of project " + place.Project
}

func placeNames(alerts []*db.Alert) string {
	var names []string
	for _, a := range alerts {
		names = append(names, placeName(a.Group))
	}
	return listNames(names)
}

// unreadableMessage is one for all the places, since they mostly share their cause.
func unreadableMessage(alerts []*db.Alert) message {
	return message{[]string{"Drover cannot read " + placeNames(alerts) + ", so it sees no trouble there.", alerts[0].Cause, "Next: " + alerts[0].Next}, Path}
}

func readableMessage(alerts []*db.Alert) message {
	return message{[]string{"Drover can read " + placeNames(alerts) + " again."}, Path}
}
