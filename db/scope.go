package db

import (
	"context"
	"fmt"
	"strings"

	"drover/internal/access"
)

// inScope returns the condition that a row's project lies in a scope, and appends its arguments.
func inScope(scope access.Scope, args *[]any) string {
	listed := []string{"false"}
	for _, project := range scope.Projects {
		*args = append(*args, project)
		listed = append(listed, fmt.Sprintf("project = $%d", len(*args)))
	}
	condition := "(" + strings.Join(listed, " or ") + ")"
	if scope.All {
		return "not " + condition
	}
	return condition
}

// JobProject returns the project that a job works in.
func (r reads) JobProject(ctx context.Context, id string) (string, error) {
	return one(ctx, r, scanText, `select project from jobs where id = $1`, id)
}
