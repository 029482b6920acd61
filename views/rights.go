package views

import (
	"context"

	"drover/internal/access"
)

// Operates reports whether the reader may change things in a project. A button that they may not press is not drawn.
func Operates(ctx context.Context, project string) bool {
	return access.FromContext(ctx).Is(access.Operator, project)
}

// OperatesAnywhere reports whether the reader may change things in some project.
func OperatesAnywhere(ctx context.Context) bool {
	return access.FromContext(ctx).IsAnywhere(access.Operator)
}
