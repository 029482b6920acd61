package wizard

import (
	"cmp"
	"errors"
	"net/http"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	view "drover/views/wizard"
)

// A saved group is moved by a plan in the new location that replaces it. The draft stays an edit of the saved plan
// meanwhile, so that choosing the old location again takes the move back.

// movedFrom is what the draft of a saved plan stated before it was moved.
type movedFrom struct {
	Location, Replaces string
}

// home returns the key of the saved plan that the draft edits.
func (d *draft) home() plan.Key {
	key := d.Plan.Key()
	if d.Moved != nil {
		key.Location = d.Moved.Location
	}
	return key
}

// isSavedPlan reports whether a document is the draft's saved plan, where that is or moved elsewhere.
func (d *draft) isSavedPlan(p *plan.Plan) bool {
	key, home := p.Key(), d.home()
	if p.Movable() || p.Location == d.Plan.Location {
		key.Location = home.Location
	}
	return key == home
}

// become gives the draft its next plan, and returns a notice if that moves a saved plan or is another one.
func (d *draft) become(next *plan.Plan) (notice string) {
	was, home, edits := d.Plan, d.home(), d.isSavedPlan(next)
	d.Plan = next
	switch {
	case d.PlanID == "":
		return ""
	case !edits:
		if d.Moved != nil {
			next.Replaces = ""
		}
		d.PlanID, d.Base, d.Moved = "", 0, nil
		return "This draft is now a new plan. " + home.Name + " in " + home.Location + " stays as it is."
	case next.Location == was.Location:
		return ""
	case next.Location == home.Location:
		next.Replaces, d.Moved = d.Moved.Replaces, nil
		return ""
	}
	d.Moved = cmp.Or(d.Moved, &movedFrom{was.Location, was.Replaces})
	next.Replaces = home.Location + "/" + home.Name
	return "This draft now moves " + home.Name + ". A new group in " + next.Location + " takes over, and the one in " + home.Location + " is then deleted."
}

// move opens an edit of a saved group in another location, at its review.
func (z *Wizard) move(w http.ResponseWriter, r *http.Request) error {
	saved, revision, err := z.toEdit(r)
	if err != nil {
		return err
	}
	source, location := revision.Stated, r.PostForm.Get(view.LocationName)
	if !source.Movable() {
		return handlers.BadRequest("Only a group that keeps no state can be moved.")
	}
	if location == "" || location == source.Location {
		return handlers.BadRequest("Choose another zone or region.")
	}
	moved := source.Clone()
	if err := relocate(moved, location); err != nil {
		return err
	}
	d := &draft{Draft: &db.Draft{Plan: source, PlanID: saved.ID, Base: saved.Revision}, notes: notes{From: revision.Number}}
	d.become(moved)
	d.Notes = d.json()
	return z.begin(w, r, d.Draft, steps.Review, "")
}

// relocate gives a plan another location, less the zones of its old one and what a zonal group cannot have.
func relocate(p *plan.Plan, location string) error {
	dropped := []string{"group.distributionPolicy.zones"}
	if plan.IsZone(location) {
		dropped = []string{"group.distributionPolicy", "group.updatePolicy.instanceRedistributionType"}
	}
	err := p.Set("location", location)
	for _, path := range dropped {
		err = errors.Join(err, p.Set(path, ""))
	}
	return err
}
