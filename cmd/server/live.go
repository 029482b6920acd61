package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/views"
)

// kindFlag defines --kind, which is empty for any.
func kindFlag(f *flags) *plan.Kind {
	kind := new(plan.Kind)
	f.Func("kind", "What the name stands for: a group, vm, nodepool or template (a `kind`)", func(text string) error {
		*kind = plan.Kind(text)
		if kind.Info().Path == "" {
			return errors.New("it must be group, vm, nodepool or template")
		}
		return nil
	})
	return kind
}

// subject is a group, a single VM, a node pool or a template that a user may name.
type subject struct {
	kind plan.Kind
	// name is in full, and place is the end of its path in the API. They differ for the plan of a template, and for
	// one whose group has been replaced.
	name, place string
}

// path is where the API has the subject, or with no place the list of its kind.
func (s subject) path() string { return strings.TrimSuffix(s.kind.Info().Path+"/"+s.place, "/") }

func fullPlace(project, location, cluster, name string) string {
	return strings.Join(slices.DeleteFunc([]string{project, location, cluster, name}, func(part string) bool { return part == "" }), "/")
}

// find finds what a user named, of one kind or of any. It asks first among groups and plans, which the server has at
// hand, and only then has it list the other kinds.
func (c *client) find(ctx context.Context, kind plan.Kind, name string) (subject, error) {
	noun := cmp.Or(kind.Noun(), "group, VM, node pool or template")
	kindAndName := func(s subject) string { return string(s.kind) + "/" + s.name }
	subjects, err := c.knownSubjects(ctx, kind)
	if err != nil {
		return subject{}, err
	}
	if found, err := pick(noun, name, subjects, kindAndName); !isNotFound(err) {
		return found, err
	}
	subjects, unlisted := c.listSubjects(ctx, kind, false)
	found, err := pick(noun, name, subjects, kindAndName)
	if isNotFound(err) && unlisted != nil {
		err = fmt.Errorf("%w, unless it is in a list that cannot be read: %w", err, unlisted)
	}
	return found, err
}

// knownSubjects lists what the server watches, and what plans stand for. Something that is only now being made is in its
// plan before it is in a list.
func (c *client) knownSubjects(ctx context.Context, kind plan.Kind) ([]subject, error) {
	subjects, err := c.listSubjects(ctx, kind, true)
	if err != nil {
		return nil, err
	}
	plans, err := get[[]api.Plan](ctx, c, "/plans")
	for _, saved := range plans {
		s := subject{kind: plan.Kind(saved.Kind), name: fullName(saved.Key)}
		link := plan.LinkOf(cmp.Or(saved.Template, saved.Link))
		if link.IsZero() || kind != "" && kind != s.kind {
			continue
		}
		// The plan's name means its own group, even while the one that this replaced still has that name.
		s.place = fullPlace(link.Project, views.PlaceOf(link), link.Cluster, link.Name)
		subjects = append(slices.DeleteFunc(subjects, func(other subject) bool { return other.kind == s.kind && other.name == s.name }), s)
	}
	return subjects, err
}

// listSubjects lists either the kinds that the server watches, or the others. A list that fails, as that of pools does
// in a project without GKE, spoils no other.
func (c *client) listSubjects(ctx context.Context, kind plan.Kind, watched bool) (subjects []subject, failed error) {
	for _, info := range plan.Kinds {
		if info.Watched != watched || kind != "" && kind != info.Kind {
			continue
		}
		items, err := get[[]api.Live](ctx, c, info.Path)
		failed = cmp.Or(failed, err)
		for _, item := range items {
			place := fullPlace(item.Project, item.Location, item.Cluster, item.Name)
			subjects = append(subjects, subject{info.Kind, place, place})
		}
	}
	return subjects, failed
}
