package wizard

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	view "drover/views/wizard"
	"drover/views/wizard/form"
)

func (z *Wizard) duplicatePage(w http.ResponseWriter, r *http.Request) error {
	saved, original, err := z.toEdit(r)
	if err != nil {
		return err
	}
	source := original.Stated
	zones, err := z.lookups.Zones(r.Context(), source.Project)
	if err != nil {
		return err
	}
	var near, far []form.Choice
	for _, zone := range zones {
		choice := form.Choice{Value: zone.GetName(), Label: zone.GetName(), Under: plan.RegionOf(zone.GetName())}
		switch {
		case choice.Value == source.Location:
		case choice.Under == source.Region():
			near = append(near, choice)
		default:
			far = append(far, choice)
		}
	}
	if len(near)+len(far) == 0 {
		return handlers.NotFound("The project has no other zone.")
	}
	var places []form.Choice
	if saved.Owns && source.Movable() {
		places = slices.DeleteFunc(steps.Locations(zones, true), func(place form.Choice) bool { return place.Value == source.Location })
	}
	return handlers.Render(w, r, http.StatusOK, view.DuplicatePage(original.PlanID, source, slices.Concat(near, far), places))
}

func (z *Wizard) duplicate(w http.ResponseWriter, r *http.Request) error {
	_, original, err := z.toEdit(r)
	if err != nil {
		return err
	}
	zone := r.PostForm.Get(view.ZoneName)
	if zone != "" && !plan.IsZone(zone) {
		return handlers.BadRequest(plan.Quote(zone) + " is not a zone.")
	}
	duplicate, err := copyOf(original.Stated, zone)
	if err != nil {
		return err
	}
	return z.begin(w, r, &db.Draft{Plan: duplicate}, steps.First, "")
}

// copyOf returns a plan like source under another name, and in another zone if one is given.
func copyOf(source *plan.Plan, zone string) (*plan.Plan, error) {
	suffix := cmp.Or(zoneLetter(zone), "-copy")
	rename := func(name string) string {
		if zone != "" {
			name = strings.TrimSuffix(name, zoneLetter(source.Location))
		}
		return name + suffix
	}
	p := source.Clone()
	p.Replaces = "" // A copy takes over from nothing.
	var err error
	// What else the plan names for itself would clash with the source's.
	for _, path := range []string{"name", "group.baseInstanceName", "healthCheck.name", "instanceGroup.name", "serviceAccount.accountId"} {
		if name := p.Get(path); name != "" {
			err = errors.Join(err, p.Set(path, rename(name)))
		}
	}
	err = errors.Join(err, steps.RenameOwn(p, rename))
	if zone != "" {
		err = errors.Join(err, relocate(p, zone))
	}
	return p, err
}

// zoneLetter returns the end of a zone's name, such as "-b", and "" for a region.
func zoneLetter(location string) string { return strings.TrimPrefix(location, plan.RegionOf(location)) }
