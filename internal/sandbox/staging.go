package sandbox

import (
	"io"
	"net/http"
	"strings"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute/image"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
)

// The staging project is a second simulation, made when it is first asked for. Like the first it takes itself for
// [Project], so the two projects' names change places in whatever goes in or comes out.

var swapProjects = strings.NewReplacer(link.Project, link.OtherProject, link.OtherProject, link.Project,
	link.ProjectNumber, link.OtherProjectNumber, link.OtherProjectNumber, link.ProjectNumber)

// Staging returns the controls of [StagingProject], whose faults, quotas and state are its own. Give them names and
// paths within the project, not links.
func (c *Cloud) Staging() (*Cloud, error) { return c.staging() }

func (c *Cloud) openStaging(opts Options) (*Cloud, error) {
	opts.Groups = 0
	if opts.StateFile != "" {
		opts.StateFile += ".staging"
	}
	return open(opts, func() []*image.Image { // the first project never waits for the second one's lock
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.images.Lend()
	})
}

func isForStaging(req *http.Request) bool {
	_, path, _ := strings.Cut(req.URL.Path, "/projects/")
	project, _, _ := strings.Cut(strings.ReplaceAll(path, ":", "/"), "/")
	return project == link.OtherProject || project == link.OtherProjectNumber
}

func (c *Cloud) respondAsStaging(req *http.Request) response {
	staging, err := c.staging()
	if err != nil {
		return refuse(req, err)
	}
	req = req.Clone(req.Context())
	req.URL.Path, req.URL.RawQuery = swapProjects.Replace(req.URL.Path), swapProjects.Replace(req.URL.RawQuery)
	if req.Body != nil {
		body, err := io.ReadAll(http.MaxBytesReader(nil, req.Body, rest.MaxBodyBytes))
		if err != nil {
			return refuse(req, apierror.BadRequest("Could not read the request: %v.", err))
		}
		req.Body = io.NopCloser(strings.NewReader(swapProjects.Replace(string(body))))
	}
	answer := staging.respondToCall(req)
	answer.body = []byte(swapProjects.Replace(string(answer.body)))
	return answer
}
