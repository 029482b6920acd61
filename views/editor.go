package views

import (
	"fmt"

	"drover/db"
	"drover/internal/plan"
)

// AgreedName is the hidden field that carries a SaveQuestion's About back.
const AgreedName = "agreed"

// SaveQuestion is what the editor asks before it saves. Saving the same thing again is the answer.
type SaveQuestion struct {
	Title, Text, Button string
	// About stands for what is agreed to, so that another name, place or revision is asked about anew.
	About string
}

// AskToSupersede asks whether a document is meant to be a saved plan's next revision.
func AskToSupersede(saved db.Plan) *SaveQuestion {
	return &SaveQuestion{
		Title: fmt.Sprintf("There is already a plan called %s in %s", saved.Key.Name, saved.Key.Location),
		Text: fmt.Sprintf("Nothing has been saved yet. This text would take the place of its revision %d. For a plan of its own, change the name.",
			saved.Revision),
		Button: fmt.Sprint("Save as revision ", saved.Revision+1),
		About:  fmt.Sprint(saved.ID, " ", saved.Revision),
	}
}

// AskToAdd asks whether a document with another key is meant to be a second plan beside a saved one.
func AskToAdd(saved db.Plan, stated *plan.Plan) *SaveQuestion {
	key, instead := stated.Key(), ""
	if stated.Movable() && saved.Key.Kind == key.Kind && saved.Key.Project == key.Project {
		instead = fmt.Sprintf(" To move the group instead, add the line “replaces: %s/%s”.", saved.Key.Location, saved.Key.Name)
	}
	return &SaveQuestion{
		Title: "This would be a second plan",
		Text: fmt.Sprintf("Nothing has been saved yet. Another name or place makes another plan, so %s in %s stays as it is, with whatever it runs. "+
			"This text would add the %s %s in %s beside it.", saved.Key.Name, saved.Key.Location, key.Kind.Noun(), key.Name, key.Location) + instead,
		Button: "Save as a second plan",
		About:  fmt.Sprintf("%q", []string{key.Project, key.Location, string(key.Kind), key.Cluster, key.Name}),
	}
}

// origin says how the text that the editor opens with differs from the newest revision or the one in place, if it does.
func (e Editor) origin() string {
	switch {
	case e.From == 0, e.Plan.Applied == 0, e.Plan.Applied == e.Plan.Revision:
		return ""
	case e.From == e.Plan.Applied:
		return fmt.Sprintf("This is revision %d, which is in place. Revision %d was rolled back, and its changes are not in this text.", e.From, e.Plan.Revision)
	default:
		return fmt.Sprintf("This is revision %d, which was saved after revision %d, the one in place.", e.From, e.Plan.Applied)
	}
}
