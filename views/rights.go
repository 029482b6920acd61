package views

import (
	"context"

	"drover/internal/access"
	"drover/internal/plan"
)

// Operates reports whether the reader may change things in a project. A button that they may not press is not drawn.
func Operates(ctx context.Context, project string) bool {
	return access.FromContext(ctx).Is(access.Operator, project)
}

// forOperators returns the link, or the zero Link for a reader who may not change what the key names.
func forOperators(ctx context.Context, key plan.Key, link Link) Link {
	if !Operates(ctx, key.Project) {
		return Link{}
	}
	return link
}

// optionalSections returns the sections of the top bar that not every reader has a use for.
func optionalSections(ctx context.Context, current Link) (sections []Link) {
	if frame := FrameOf(ctx); len(frame.Guarded) > 0 || frame.Awaiting > 0 || current == ApprovalsSection {
		sections = append(sections, ApprovalsSection)
	}
	if access.FromContext(ctx).IsAnywhere(access.Admin) {
		sections = append(sections, AdminSection)
	}
	return sections
}

// OperatesAnywhere reports whether the reader may change things in some project.
func OperatesAnywhere(ctx context.Context) bool {
	return access.FromContext(ctx).IsAnywhere(access.Operator)
}
