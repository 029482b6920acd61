package e2e

import (
	"testing"

	"drover/internal/access"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

func TestWizardGrantsOnlyTheRolesThatAreAllowed(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Options{})
	server.SetPolicy(sandbox.Project, access.Policy{Roles: []string{"roles/logging.logWriter"}})
	f := startWizard(t, server, false, "Template")
	f.set("name", "node")
	for _, step := range []string{"Machine", "Confidential computing", "Disks", "Network", "Identity and start-up"} {
		f.next(step)
	}
	f.set("account", "created", "serviceAccount.roles", "roles/logging.logWriter roles/storage.admin")
	f.press("Review")
	f.See("may grant only roles/logging.logWriter")
	f.InspectVariant("wizard-roles")
	f.set("serviceAccount.roles", "roles/logging.logWriter")
	f.next("Review")
	f.See("Grant roles/logging.logWriter to service account node-account@")
	f.InspectVariant("wizard-roles-review")
	f.apply(server)
	f.Visit("/admin/policies")
	f.See("Roles that plans may grant")
	f.InspectVariant("admin-roles")
}
