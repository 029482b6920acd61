package handlers

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/provision"
)

// FindHosts returns the VMs that pass a test, in the projects that the request's actor may see. The error says why some
// may be missing.
func FindHosts(r *http.Request, service *provision.Service, all *fleet.Fleet, test func(fleet.Host) bool) (found []fleet.Host, err error) {
	for _, list := range Lists(r, service, all.Hosts) {
		if list.Err != nil {
			err = Explain(list.Err, list.Project)
		} else if left := list.Value.Unreachable; len(left) > 0 {
			err = Explain(&gcp.Error{Class: gcp.Unreachable, Message: "Google could not list the VMs of " + strings.Join(left, ", ")}, list.Project)
		}
		for _, host := range list.Value.Items {
			if test(host) {
				found = append(found, host)
			}
		}
	}
	return found, err
}

// RequireGroup fails for a group that does not exist. It asks Google only about one that the watcher has not seen.
func RequireGroup(ctx context.Context, all *fleet.Fleet, group plan.Link) error {
	if slices.ContainsFunc(all.LastOverview().Groups, func(g *fleet.Group) bool { return g.Link == group }) {
		return nil
	}
	if status := all.GroupStatus(ctx, group); gcp.ClassOf(status.Err) == gcp.NotFound {
		return status.Err
	}
	return nil
}

// terminalCodes are the colours, cursor movements and other controls that a console holds among its text.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]`)

// ConsoleText returns what a serial console says, less its orders to a terminal.
func ConsoleText(output string) string {
	return strings.TrimSpace(terminalCodes.ReplaceAllString(output, ""))
}
