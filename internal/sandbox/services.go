package sandbox

import (
	"cmp"
	"net/http"
	"strings"
)

// GKE, IAM and Resource Manager share the root /v1, and a style of route and error that is not Compute Engine's.
const (
	serviceRoot      = "/v1/projects/"
	containerService = "container"
	projectService   = "cloudresourcemanager"
	iamService       = "iam"
)

// An endpoint is a method of one of those services. It makes its change at once.
type endpoint struct {
	permission string
	serve      reader
}

func (c *Cloud) endpointTable() map[string]endpoint {
	const (
		cluster = "locations/*/clusters/*"
		pool    = cluster + "/nodePools/*"
		read    = "container.clusters.get"
		update  = "container.clusters.update"
	)
	return map[string]endpoint{
		"POST :testIamPermissions": {serve: c.testPermissions},

		"POST serviceAccounts":     {"iam.serviceAccounts.create", c.createAccount},
		"GET serviceAccounts":      {"iam.serviceAccounts.list", c.listAccounts},
		"GET serviceAccounts/*":    {"iam.serviceAccounts.get", c.onAccount(getAccount)},
		"PATCH serviceAccounts/*":  {"iam.serviceAccounts.update", c.onAccount(patchAccount)},
		"DELETE serviceAccounts/*": {"iam.serviceAccounts.delete", c.onAccount(deleteAccount)},

		"GET locations/*/serverConfig": {"container.clusters.list", getServerConfig},
		"GET locations/*/clusters":     {"container.clusters.list", c.listClusters},
		"GET " + cluster:               {read, c.getCluster},

		"GET " + cluster + "/nodePools":    {read, c.listPools},
		"POST " + cluster + "/nodePools":   {update, c.createPool},
		"GET " + pool:                      {read, c.getPool},
		"PUT " + pool:                      {update, c.onPool(c.updatePool)},
		"DELETE " + pool:                   {update, c.onPool(c.deletePool)},
		"POST " + pool + ":setSize":        {update, c.onPool(c.setPoolSize)},
		"POST " + pool + ":setAutoscaling": {update, c.onPool(c.setPoolAutoscaling)},
		"POST " + pool + ":setManagement":  {update, c.onPool(c.setPoolManagement)},
		"POST " + pool + ":rollback":       {update, c.onPool(c.rollBackPool)},

		"GET locations/*/operations":           {"container.operations.list", c.listPoolOperations},
		"GET locations/*/operations/*":         {"container.operations.get", c.getPoolOperation},
		"POST locations/*/operations/*:cancel": {update, c.cancelPoolOperation},
	}
}

// parseServicePath reads what follows /v1/projects/: the project, then collections and names by turns.
func (r *call) parseServicePath(method, rest string) {
	rest, verb, hasVerb := strings.Cut(rest, ":")
	project, rest, _ := strings.Cut(rest, "/")
	r.Project, r.Resource, r.Service = projectID(project), rest, containerService
	parts := strings.Split(rest, "/")
	for i := 1; i < len(parts); i += 2 {
		r.Name, parts[i] = parts[i], "*"
	}
	if r.Route = method + " " + strings.Join(parts, "/"); hasVerb {
		r.Route += ":" + verb
	}
	if rest == "" {
		r.Service = projectService
	}
	if parts[0] == "serviceAccounts" {
		r.Service = iamService
		if project == "-" {
			r.Project = Project
		}
	}
}

func (c *Cloud) serve(r *call) (any, error) {
	e, ok := c.endpoints[r.Route]
	switch {
	case !ok:
		return nil, noRoute(r.Route)
	case r.Project != Project:
		return nil, forbidden(cmp.Or(e.permission, "resourcemanager.projects.get"), "projects/"+r.Project)
	case c.has(ServiceDisabled(r.Service)):
		return nil, disabled(r.Service)
	}
	if err := c.accessFault(e.permission, r.location(), r.Resource); err != nil {
		return nil, err
	}
	reply, err := e.serve(r)
	if err == nil && !strings.HasPrefix(r.Route, http.MethodGet) {
		err = c.save()
	}
	return reply, err
}

// location is that of a GKE call.
func (r *call) location() string {
	location, _, _ := strings.Cut(strings.TrimPrefix(r.Resource, "locations/"), "/")
	return location
}

// rpcStatus is the word that GKE and IAM add to the envelope.
func (e *apiError) rpcStatus() string {
	switch e.Reason {
	case "failedPrecondition":
		return "FAILED_PRECONDITION"
	case "aborted":
		return "ABORTED"
	}
	return map[int]string{
		http.StatusBadRequest: "INVALID_ARGUMENT", http.StatusForbidden: "PERMISSION_DENIED", http.StatusNotFound: "NOT_FOUND",
		http.StatusConflict: "ALREADY_EXISTS", http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
		http.StatusInternalServerError: "INTERNAL", http.StatusServiceUnavailable: "UNAVAILABLE",
	}[e.Status]
}
