package db

import (
	"context"
	"strings"

	"drover/internal/access"
	"drover/internal/job"
)

// inScope returns the condition that a row's project lies in a scope, and appends its arguments.
func inScope(scope access.Scope, args *[]any) string {
	listed := []string{"false"}
	for _, project := range scope.Projects {
		listed = append(listed, "project = "+argument(args, project))
	}
	condition := "(" + strings.Join(listed, " or ") + ")"
	if scope.All {
		return "not " + condition
	}
	return condition
}

// JobProjects returns the projects that a job works in. Only a campaign has several.
func (r Reads) JobProjects(ctx context.Context, id string) ([]string, error) {
	j, err := first(ctx, r, scanJob, selectJobs+`where id = $1`, id)
	if err == nil && j.Kind == job.Campaign {
		j, err = r.Job(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	return j.Projects(), nil
}
