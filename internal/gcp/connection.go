package gcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/api/cloudresourcemanager/v1"

	"drover/internal/parallel"
)

// testTimeout bounds a test of the connection, which a person is waiting for.
const testTimeout = 8 * time.Second

// Connection is the result of testing what Drover can do in a project.
type Connection struct {
	Project string
	Caller  Caller
	// Compute is why the project could not be read, or nil.
	Compute error
	// Grants has an entry for each of Features, or none if nothing in the project can work.
	Grants []Grant
}

// Grant says whether a feature can work.
type Grant struct {
	Feature
	// Blocked is why the feature's own API refuses Drover whatever its permissions, or nil.
	Blocked error
	// Missing are the permissions that Drover lacks, and Err is why that could not be learnt.
	Missing []string
	Err     error
}

// Faults returns the errors that the test met, one for each cause.
func (c Connection) Faults() (faults []error) {
	all := []error{c.Compute}
	for _, grant := range c.Grants {
		all = append(all, grant.Blocked, grant.Err)
	}
	seen := map[string]bool{}
	for _, err := range all {
		cause, _ := Explain(err, c.Project)
		if cause = cmp.Or(cause, string(ClassOf(err))); err != nil && !seen[cause] {
			seen[cause], faults = true, append(faults, err)
		}
	}
	return faults
}

// Test looks for credentials afresh, and tries them in each project. It changes nothing, and ends within testTimeout.
func (c *Client) Test(ctx context.Context, projects []string) []Connection {
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	if c.signer != nil {
		c.signer.forget()
	}
	connections := make([]Connection, len(projects))
	var tests parallel.WaitGroup
	for i, project := range projects {
		tests.Go(func() { connections[i] = c.test(ctx, project) })
	}
	tests.Wait()
	return connections
}

// test asks about each feature apart, since Google refuses a whole list for one name that it does not know.
func (c *Client) test(ctx context.Context, project string) Connection {
	_, err := c.Project(ctx, project)
	result := Connection{Project: project, Caller: c.caller(project), Compute: inTime(err)}
	if class := ClassOf(err); err != nil && class != Permission && class != APIDisabled {
		return result
	}
	result.Grants = make([]Grant, len(Features))
	var asking parallel.WaitGroup
	for i, feature := range Features {
		grant := &result.Grants[i]
		grant.Feature = feature
		asking.Go(func() {
			missing, err := c.missing(ctx, project, feature.Permissions)
			grant.Missing, grant.Err = missing, inTime(err)
		})
		if probe := probes[feature.Name]; probe != nil {
			asking.Go(func() {
				if err := probe(c, ctx, project); ClassOf(err) != Permission {
					grant.Blocked = inTime(err)
				}
			})
		}
	}
	asking.Wait()
	return result
}

// inTime words the error of a call that the test stopped waiting for.
func inTime(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return &Error{Class: Unreachable, cause: err, Message: fmt.Sprintf("Google did not answer within %.0f s. Check that this machine can reach "+
		"googleapis.com on port 443. It may need a proxy in HTTPS_PROXY or, on a VM with no external address, Private Google Access.", testTimeout.Seconds())}
}

// probes make one read of each API that only one feature uses. A permission can be held while its API is off, and Google
// says that an API is off before it looks at permissions.
var probes = map[string]func(*Client, context.Context, string) error{
	accountsFeature: (*Client).probeIAM, poolsFeature: (*Client).probeGKE,
}

func (c *Client) probeIAM(ctx context.Context, project string) error {
	_, err := do(ctx, c.accounts.Projects.ServiceAccounts.List("projects/"+project).PageSize(1).Context(ctx).Do)
	return err
}

func (c *Client) probeGKE(ctx context.Context, project string) error {
	_, err := c.Clusters(ctx, project)
	return err
}

// missing returns those of at most 100 permissions that the caller does not have on a project as a whole.
func (c *Client) missing(ctx context.Context, project string, permissions []string) ([]string, error) {
	held, err := do(ctx, c.manager.Projects.TestIamPermissions(project, &cloudresourcemanager.TestIamPermissionsRequest{Permissions: permissions}).Context(ctx).Do)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(permissions), func(p string) bool { return slices.Contains(held.Permissions, p) }), nil
}

// SignedIn reports whether Google takes the credentials for a project. It asks Resource Manager too, which refuses the
// narrow access scopes that are enough for reading Compute Engine.
func (c *Client) SignedIn(ctx context.Context, project string) bool {
	if _, err := c.Project(ctx, project); ClassOf(err) == Credentials || ClassOf(err).Passing() {
		return false
	}
	_, err := c.missing(ctx, project, []string{"compute.projects.get"})
	return ClassOf(err) != Credentials
}
