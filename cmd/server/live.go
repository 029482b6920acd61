package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/views"
)

// collections are the paths under which the API lists each kind.
var collections = map[plan.Kind]string{plan.KindGroup: "/groups", plan.KindVM: "/vms", plan.KindNodePool: "/pools", plan.KindTemplate: "/templates"}

// kindFlag defines --kind, which is empty for any.
func kindFlag(f *flags) *plan.Kind {
	kind := new(plan.Kind)
	f.Func("kind", "What the name stands for: a group, vm, nodepool or template (a `kind`)", func(text string) error {
		if *kind = plan.Kind(text); collections[*kind] == "" {
			return errors.New("it must be group, vm, nodepool or template")
		}
		return nil
	})
	return kind
}

// subject is a group, a single VM, a node pool or a template that a user may name.
type subject struct {
	kind plan.Kind
	// name is in full, and place is the end of its path in the API. They differ for the plan of a template.
	name, place string
}

func (s subject) path() string { return collections[s.kind] + "/" + s.place }

func fullPlace(project, location, cluster, name string) string {
	return strings.Join(slices.DeleteFunc([]string{project, location, cluster, name}, func(part string) bool { return part == "" }), "/")
}

// find finds what a user named, of one kind or of any. It asks first among groups and plans, which the server has at
// hand, and only then has it list the other kinds.
func (c *client) find(ctx context.Context, kind plan.Kind, name string) (subject, error) {
	among := func(subjects []subject) (found subject, absent bool, err error) {
		found, err = pick(cmp.Or(kind.Noun(), "group, VM, node pool or template"), name, subjects, func(s subject) string { return string(s.kind) + "/" + s.name })
		_, absent = errors.AsType[notFoundError](err)
		return found, absent, err
	}
	subjects, err := c.atHand(ctx, kind)
	if err != nil {
		return subject{}, err
	}
	if found, absent, err := among(subjects); !absent {
		return found, err
	}
	subjects, unlisted := c.listed(ctx, kind)
	found, absent, err := among(subjects)
	if absent && unlisted != nil {
		err = fmt.Errorf("%w, unless it is in a list that cannot be read: %w", err, unlisted)
	}
	return found, err
}

// atHand lists the groups, and what plans stand for. Something that is only now being made is in its plan before it is
// in a list.
func (c *client) atHand(ctx context.Context, kind plan.Kind) (subjects []subject, err error) {
	if kind == "" || kind == plan.KindGroup {
		if subjects, err = c.listOf(ctx, plan.KindGroup); err != nil {
			return nil, err
		}
	}
	plans, err := get[[]api.Plan](ctx, c, "/plans")
	for _, saved := range plans {
		s := subject{kind: plan.Kind(saved.Kind), name: fullName(saved.Key)}
		if s.place = s.name; s.kind == plan.KindTemplate {
			link := plan.LinkOf(saved.Template)
			s.place = fullPlace(link.Project, views.PlaceOf(link), "", link.Name)
		}
		if (kind == "" || kind == s.kind) && (s.kind != plan.KindTemplate || saved.Template != "") && !slices.Contains(subjects, s) {
			subjects = append(subjects, s)
		}
	}
	return subjects, err
}

// listed lists all but the groups. A list that fails, as that of pools does in a project without GKE, spoils no other.
func (c *client) listed(ctx context.Context, kind plan.Kind) (subjects []subject, failed error) {
	for _, other := range slices.Sorted(maps.Keys(collections)) {
		if other != plan.KindGroup && (kind == "" || kind == other) {
			some, err := c.listOf(ctx, other)
			subjects, failed = append(subjects, some...), cmp.Or(failed, err)
		}
	}
	return subjects, failed
}

func (c *client) listOf(ctx context.Context, kind plan.Kind) (subjects []subject, err error) {
	items, err := get[[]api.Live](ctx, c, collections[kind])
	for _, item := range items {
		place := fullPlace(item.Project, item.Location, item.Cluster, item.Name)
		subjects = append(subjects, subject{kind, place, place})
	}
	return subjects, err
}
