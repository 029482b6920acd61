package sandbox

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"drover/internal/sandbox/billing"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/balancer"
	"drover/internal/sandbox/compute/disk"
	"drover/internal/sandbox/compute/healthcheck"
	"drover/internal/sandbox/compute/image"
	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/compute/policy"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/gke"
	"drover/internal/sandbox/iam"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/monitoring"
	"drover/internal/sandbox/quota"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
)

const (
	// Project is the one that the controls of a [Cloud] work on.
	Project = link.Project
	// ProjectNumber is the number of [Project].
	ProjectNumber = link.ProjectNumber
	// StagingProject is a second project, which [Cloud.Staging] controls.
	StagingProject = link.OtherProject
	// HostProject holds the Shared VPC of both.
	HostProject = link.HostProject

	maxPageSize = 500
)

// Clock is the source of simulated time.
type Clock interface {
	Now() time.Time
	After(d time.Duration) <-chan time.Time
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// Options configure a [Cloud]. The zero value is an empty cloud with no delays.
type Options struct {
	// OpDelay is how long an operation runs. Its change takes effect at the end.
	OpDelay time.Duration
	// BootDelay is how long a new VM takes to serve. It is RUNNING at half time.
	BootDelay time.Duration
	// CheckSilence is how long a health check says nothing once a group or a
	// backend service begins to use it; 0 means one BootDelay.
	CheckSilence time.Duration
	// Readings choose among behaviours that Google's documents leave open.
	Readings instance.Readings
	// Groups stable groups of VMs VMs each exist from the start, unless
	// StateFile already holds a state.
	Groups, VMs int
	// StateFile, if set, is read at the start and replaced atomically before any
	// change is acknowledged.
	StateFile string
	// RateQuota is the tokens a minute that each of Compute Engine's rate quotas allows; 0 means no limit.
	RateQuota int
	// Clock is package time if nil.
	Clock Clock
	// PageSize caps the pages of lists; 0 means Google's 500.
	PageSize int
	// SKUs pads the catalogue of prices to this many entries.
	SKUs int
}

// Cloud is a simulated Google Cloud. It is an [net/http.Handler], and safe
// for concurrent use.
type Cloud struct {
	clock     Clock
	endpoints rest.Endpoints
	staging   func() (*Cloud, error)
	prices    billing.Catalog

	mu        sync.Mutex // guards all below; never held while waiting
	api       *compute.API
	rates     quota.Rates
	accounts  *iam.Controller
	images    *image.Controller
	instances *instance.Controller
	balancers *balancer.Controller
	gke       *gke.Controller
}

// New returns a cloud in the state that opts describe.
func New(opts Options) (*Cloud, error) { return open(opts, nil) }

// open makes one project. lent lists the images of the other, if this one is to have none of its own.
func open(opts Options, lent func() []*image.Image) (*Cloud, error) {
	if opts.OpDelay < 0 || opts.BootDelay < 0 || opts.CheckSilence < 0 || opts.Groups < 0 || opts.VMs < 0 || opts.PageSize < 0 || opts.RateQuota < 0 {
		return nil, errors.New("sandbox delays and sizes cannot be negative")
	}
	if opts.Clock == nil {
		opts.Clock = systemClock{}
	}
	c := assemble(opts)
	c.images.Lent = lent
	c.staging = sync.OnceValues(func() (*Cloud, error) { return c.openStaging(opts) })
	loaded, err := c.api.Load()
	if err != nil {
		return nil, err
	}
	if loaded {
		c.images.Restore()
		c.instances.Restore()
	}
	err = c.change(func() error {
		if loaded {
			return nil
		}
		return c.seed(opts.Groups, opts.VMs)
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// assemble makes the services, each after those that it uses.
func assemble(opts Options) *Cloud {
	world := sim.New(opts.StateFile)
	world.OpDelay, world.BootDelay, world.CheckSilence = opts.OpDelay, opts.BootDelay, opts.CheckSilence
	api := compute.New(world, cmp.Or(opts.PageSize, maxPageSize))
	c := &Cloud{clock: opts.Clock, endpoints: rest.Endpoints{}, api: api, rates: quota.Rates{Limit: opts.RateQuota}, images: image.New(api)}
	accounts, networks, policies, checks := iam.New(world, c.endpoints), network.New(api), policy.New(api), healthcheck.New(api)
	c.accounts, c.prices.Length = accounts, opts.SKUs
	disks := disk.New(api, c.images, policies)
	templates := template.New(api, disks)
	c.instances = instance.New(api, networks, policies, disks, templates, checks, accounts, opts.Readings)
	c.balancers = balancer.New(api, checks, c.instances)
	monitoring.Serve(world, c.instances, c.balancers, c.endpoints)
	c.gke = gke.New(api, templates, c.instances, accounts, c.endpoints)
	return c
}

// Close saves the state. The cloud holds nothing else that needs releasing.
func (c *Cloud) Close() error {
	return c.change(func() error { return nil })
}

// advance replays what has happened since the lock was last held.
func (c *Cloud) advance() {
	c.api.AdvanceTo(c.clock.Now().Round(0))
	c.api.Operations.ForgetOld()
}
