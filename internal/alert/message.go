package alert

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/plan"
)

// A digest names up to mostCauses causes, and up to mostNames groups for each.
const mostCauses, mostNames = 5, 20

// Path is the page that lists the alerts.
const Path = "/alerts"

// message is what a webhook is told, with the page that says more.
type message struct {
	lines []string
	path  string
}

// messagesOf words some news: first what is over, and then what has begun.
func messagesOf(endings, troubles []*db.Alert) (messages []message) {
	places, groups := splitPlaces(endings)
	if len(places) > 0 {
		messages = append(messages, readableMessage(places))
	}
	messages = append(messages, endingMessages(groups)...)
	places, groups = splitPlaces(troubles)
	if len(places) > 0 {
		messages = append(messages, unreadableMessage(places))
	}
	return append(messages, troubleMessages(groups)...)
}

func splitPlaces(alerts []*db.Alert) (places, groups []*db.Alert) {
	for _, a := range alerts {
		if OfPlace(*a) {
			places = append(places, a)
		} else {
			groups = append(groups, a)
		}
	}
	return places, groups
}

// troubleMessages announces alerts one by one, or as a digest.
func troubleMessages(alerts []*db.Alert) (messages []message) {
	if len(alerts) >= DigestFrom {
		return []message{troubleDigest(alerts)}
	}
	for _, a := range alerts {
		lines := []string{fmt.Sprintf("%s is in trouble: %s.", label(a.Group), a.Title), strings.TrimSpace(a.Cause + " " + a.Note), "Next: " + a.Next}
		messages = append(messages, message{lines, pathOf(a.Group)})
	}
	return messages
}

func troubleDigest(alerts []*db.Alert) message {
	var causes [][]*db.Alert
	for _, a := range alerts {
		i := slices.IndexFunc(causes, func(same []*db.Alert) bool { return same[0].Title == a.Title })
		if i < 0 {
			i, causes = len(causes), append(causes, nil)
		}
		causes[i] = append(causes[i], a)
	}
	slices.SortStableFunc(causes, func(a, b []*db.Alert) int { return len(b) - len(a) })
	lines, left := []string{fmt.Sprintf("%d groups are in trouble in %s.", len(alerts), projectsOf(alerts))}, len(alerts)
	for _, same := range causes[:min(len(causes), mostCauses)] {
		first := slices.MinFunc(same, byName)
		next := "Next: "
		if slices.ContainsFunc(same, func(a *db.Alert) bool { return a.Next != first.Next }) {
			next = "Next, for " + first.Group.Name + ": "
		}
		lines = append(lines, fmt.Sprintf("• %s: %s. %s%s", first.Title, namesOf(same), next, first.Next))
		left -= len(same)
	}
	if left > 0 {
		lines = append(lines, fmt.Sprintf("• %d more, for other causes.", left))
	}
	return message{lines, Path}
}

// endingMessages says that alerts are over, one by one or as a digest.
func endingMessages(alerts []*db.Alert) (messages []message) {
	if len(alerts) >= DigestFrom {
		return []message{endingDigest(alerts)}
	}
	for _, a := range alerts {
		if a.Deleted {
			messages = append(messages, message{[]string{fmt.Sprintf("%s was deleted, which ends its trouble: %s.", label(a.Group), a.Title)}, Path})
			continue
		}
		line := fmt.Sprintf("%s has recovered after %s. Its trouble was: %s.", label(a.Group), Lasted(*a), a.Title)
		messages = append(messages, message{[]string{line}, pathOf(a.Group) + "/history"})
	}
	return messages
}

func endingDigest(alerts []*db.Alert) message {
	var recovered, deleted []*db.Alert
	for _, a := range alerts {
		if a.Deleted {
			deleted = append(deleted, a)
		} else {
			recovered = append(recovered, a)
		}
	}
	lines := []string{fmt.Sprintf("The trouble of %d groups in %s is over.", len(alerts), projectsOf(alerts))}
	if len(recovered) > 0 {
		lines = append(lines, "• These have recovered: "+namesOf(recovered)+".")
	}
	if len(deleted) > 0 {
		lines = append(lines, "• These were deleted: "+namesOf(deleted)+".")
	}
	return message{lines, Path}
}

// Lasted says for how long a group that is well again was in trouble.
func Lasted(a db.Alert) string {
	d := max(a.WellAt.Sub(a.OpenedAt), 0)
	switch {
	case d < time.Minute:
		return "less than a minute"
	case d < 2*time.Hour:
		return plan.Count(int(d.Round(time.Minute)/time.Minute), "minute")
	default:
		return plan.Count(int(d.Round(time.Hour)/time.Hour), "hour")
	}
}

func label(group plan.Link) string {
	return fmt.Sprintf("Group %s (%s, %s)", group.Name, group.Project, group.Location)
}

func pathOf(group plan.Link) string {
	return plan.KindOf(group.Collection).Info().Path + "/" + url.PathEscape(group.Project) + "/" + url.PathEscape(group.Location) + "/" + url.PathEscape(group.Name)
}

func byName(a, b *db.Alert) int { return cmp.Compare(a.Group.Name, b.Group.Name) }

func namesOf(alerts []*db.Alert) string {
	var names []string
	for _, a := range alerts {
		names = append(names, a.Group.Name)
	}
	return listNames(names)
}

// listNames sorts names, and counts those that are too many.
func listNames(names []string) string {
	slices.Sort(names)
	if more := len(names) - mostNames; more > 0 {
		names = append(names[:mostNames], fmt.Sprintf("%d more", more))
	}
	return plan.Each(names)
}

func projectsOf(alerts []*db.Alert) string {
	var projects []string
	for _, a := range alerts {
		projects = append(projects, a.Group.Project)
	}
	slices.Sort(projects)
	return plan.Each(slices.Compact(projects))
}
