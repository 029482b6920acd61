package db

import (
	"fmt"
	"strings"
	"time"

	"drover/internal/plan"
)

// Groups chooses the groups of some projects. With no projects it chooses none.
type Groups struct {
	Projects []string
	// Name, if set, keeps the groups of that name. Location may then keep one of them.
	Name, Location string
}

// OneGroup chooses one group.
func OneGroup(group plan.Link) Groups {
	return Groups{Projects: []string{group.Project}, Name: group.Name, Location: group.Location}
}

// likeText makes a text stand for itself in a pattern.
var likeText = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

// byLink returns the condition that a row's link is one of the groups, and appends its arguments.
func (g Groups) byLink(args *[]any) string {
	choices := []string{"false"}
	for _, project := range g.Projects {
		if g.Location != "" {
			group := plan.Link{Project: project, Location: g.Location, Collection: plan.Groups, Name: g.Name}
			choices = append(choices, "link = "+argument(args, group.String()))
			continue
		}
		pattern := "projects/" + likeText.Replace(project) + "/%"
		if g.Name != "" {
			pattern += "/" + likeText.Replace(g.Name)
		}
		choices = append(choices, "link like "+argument(args, pattern)+` escape '\'`)
	}
	return "(" + strings.Join(choices, " or ") + ")"
}

// byKey is byLink for a row that has the key of a plan.
func (g Groups) byKey(args *[]any) string {
	choices := []string{"false"}
	for _, project := range g.Projects {
		choices = append(choices, g.indexedIfNamed("project")+" = "+argument(args, project))
	}
	condition := "(" + strings.Join(choices, " or ") + ") and plan_kind = " + argument(args, plan.KindGroup)
	if g.Name != "" {
		// A group that has replaced another has its plan's jobs, under the plan's name.
		condition += " and (name = " + argument(args, g.Name) + ` or name in (select plans.name from plans join resources on resources.plan_id = plans.id
			where resources.role = 'current' and resources.link like ` + argument(args, "%/"+likeText.Replace(g.Name)) + ` escape '\'))`
	}
	if g.Location != "" {
		condition += " and location = " + argument(args, g.Location)
	}
	return condition
}

// indexedIfNamed keeps SQLite from a column's index unless a name makes that narrow. For a whole project the index of
// times is better, which the planner cannot know.
func (g Groups) indexedIfNamed(column string) string {
	if g.Name == "" {
		return column + " || ''"
	}
	return column
}

// argument appends a query's argument, and returns its placeholder.
func argument(args *[]any, value any) string {
	*args = append(*args, value)
	return fmt.Sprintf("$%d", len(*args))
}

// link scans a stored link.
type link struct{ to *plan.Link }

func (l link) Scan(value any) error {
	text, _ := value.(string)
	return l.to.UnmarshalText([]byte(text))
}

// millis is the reverse of instant.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
