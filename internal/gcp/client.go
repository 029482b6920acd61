// Package gcp is the only package that talks to Google.
//
// Every call has a deadline and ends with its context. Reads are retried a few times; a change is sent once, since only
// the runner knows whether it may be repeated. Every failure is an *Error that keeps Google's reason. Zonal, regional and
// global resources are told apart here and nowhere else. Calls wait for room in Google's rate quotas, and those that a
// person is waiting for go first.
package gcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	container "cloud.google.com/go/container/apiv1"
	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/cloudresourcemanager/v1"
	iam "google.golang.org/api/iam/v1"
	"google.golang.org/api/option"
)

// requestTimeout bounds one HTTP exchange. It is the only deadline that Google's list iterators obey.
const requestTimeout = 45 * time.Second

// Options say where Google is.
type Options struct {
	// Endpoint is an origin that serves Google's paths. With one, no credentials are looked for or sent.
	Endpoint string
	// Transport replaces the network.
	Transport http.RoundTripper
	// Impersonate maps a project to the service account that its calls are made as.
	Impersonate map[string]string
	// RateQuota is the tokens a minute that may be spent of each rate quota. It is DefaultRateQuota if unset.
	RateQuota int
	// Observe, if set, wraps the transport.
	Observe func(http.RoundTripper) http.RoundTripper
}

// Client reads and changes Compute Engine resources, GKE node pools and service accounts in any project.
type Client struct {
	// network holds the connections.
	network *http.Client
	// web signs and guards what goes over the network.
	web    *http.Client
	guard  *writeGuard
	budget *budget
	// awaited holds an *awaited for each project.
	awaited sync.Map
	// numbers holds the number of each project that has been read.
	numbers sync.Map
	// signer is nil where there is an endpoint.
	signer   *authorizer
	endpoint string

	accelerators      *compute.AcceleratorTypesClient
	accounts          *iam.Service
	addresses         *compute.AddressesClient
	advice            *compute.AdviceClient
	autoscalers       *compute.AutoscalersClient
	backends          *compute.BackendServicesClient
	billing           *cloudbilling.APIService
	clusters          *container.ClusterManagerClient
	diskTypes         *compute.DiskTypesClient
	disks             *compute.DisksClient
	firewalls         *compute.FirewallsClient
	globalOperations  *compute.GlobalOperationsClient
	groups            *compute.InstanceGroupManagersClient
	healthChecks      *compute.HealthChecksClient
	images            *compute.ImagesClient
	instanceGroups    *compute.InstanceGroupsClient
	instances         *compute.InstancesClient
	machineTypes      *compute.MachineTypesClient
	manager           *cloudresourcemanager.Service
	networks          *compute.NetworksClient
	policies          *compute.ResourcePoliciesClient
	projects          *compute.ProjectsClient
	reservations      *compute.ReservationsClient
	resizes           *compute.InstanceGroupManagerResizeRequestsClient
	regionAutoscalers *compute.RegionAutoscalersClient
	regionBackends    *compute.RegionBackendServicesClient
	regionDisks       *compute.RegionDisksClient
	regionGroups      *compute.RegionInstanceGroupManagersClient
	regionHealth      *compute.RegionHealthChecksClient
	regionOperations  *compute.RegionOperationsClient
	regionResizes     *compute.RegionInstanceGroupManagerResizeRequestsClient
	regionTemplates   *compute.RegionInstanceTemplatesClient
	regions           *compute.RegionsClient
	snapshots         *compute.SnapshotsClient
	subnetworks       *compute.SubnetworksClient
	targetPools       *compute.TargetPoolsClient
	templates         *compute.InstanceTemplatesClient
	zoneOperations    *compute.ZoneOperationsClient
	zones             *compute.ZonesClient
}

// New makes a client without calling Google. Missing credentials show as an error of class Credentials on each call,
// and are looked for again on the next.
func New(ctx context.Context, options Options) (*Client, error) {
	transport := options.Transport
	if transport == nil {
		transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
		}
	}
	network := &http.Client{Transport: transport}
	d, endpoint := dialer{}, strings.TrimRight(options.Endpoint, "/")
	var signer *authorizer
	if options.Endpoint != "" {
		d.options = append(d.options, option.WithEndpoint(endpoint))
	} else {
		signer = newAuthorizer(transport, options.Impersonate)
		transport = signer
	}
	if options.Observe != nil {
		transport = options.Observe(transport)
	}
	paced := &budget{next: transport, quota: cmp.Or(options.RateQuota, DefaultRateQuota), accounts: map[metric]*spending{}}
	guard := &writeGuard{next: paced}
	web := &http.Client{Timeout: requestTimeout}
	d.options = append(d.options, option.WithHTTPClient(web))

	c := &Client{
		network:           network,
		web:               web,
		guard:             guard,
		budget:            paced,
		signer:            signer,
		endpoint:          endpoint,
		accelerators:      dial(ctx, &d, compute.NewAcceleratorTypesRESTClient),
		accounts:          dial(ctx, &d, iam.NewService),
		addresses:         dial(ctx, &d, compute.NewAddressesRESTClient),
		advice:            dial(ctx, &d, compute.NewAdviceRESTClient),
		autoscalers:       dial(ctx, &d, compute.NewAutoscalersRESTClient),
		backends:          dial(ctx, &d, compute.NewBackendServicesRESTClient),
		billing:           dial(ctx, &d, cloudbilling.NewService),
		clusters:          dial(ctx, &d, container.NewClusterManagerRESTClient),
		diskTypes:         dial(ctx, &d, compute.NewDiskTypesRESTClient),
		disks:             dial(ctx, &d, compute.NewDisksRESTClient),
		firewalls:         dial(ctx, &d, compute.NewFirewallsRESTClient),
		globalOperations:  dial(ctx, &d, compute.NewGlobalOperationsRESTClient),
		groups:            dial(ctx, &d, compute.NewInstanceGroupManagersRESTClient),
		healthChecks:      dial(ctx, &d, compute.NewHealthChecksRESTClient),
		images:            dial(ctx, &d, compute.NewImagesRESTClient),
		instanceGroups:    dial(ctx, &d, compute.NewInstanceGroupsRESTClient),
		instances:         dial(ctx, &d, compute.NewInstancesRESTClient),
		machineTypes:      dial(ctx, &d, compute.NewMachineTypesRESTClient),
		manager:           dial(ctx, &d, cloudresourcemanager.NewService),
		networks:          dial(ctx, &d, compute.NewNetworksRESTClient),
		policies:          dial(ctx, &d, compute.NewResourcePoliciesRESTClient),
		projects:          dial(ctx, &d, compute.NewProjectsRESTClient),
		reservations:      dial(ctx, &d, compute.NewReservationsRESTClient),
		resizes:           dial(ctx, &d, compute.NewInstanceGroupManagerResizeRequestsRESTClient),
		regionAutoscalers: dial(ctx, &d, compute.NewRegionAutoscalersRESTClient),
		regionBackends:    dial(ctx, &d, compute.NewRegionBackendServicesRESTClient),
		regionDisks:       dial(ctx, &d, compute.NewRegionDisksRESTClient),
		regionGroups:      dial(ctx, &d, compute.NewRegionInstanceGroupManagersRESTClient),
		regionHealth:      dial(ctx, &d, compute.NewRegionHealthChecksRESTClient),
		regionOperations:  dial(ctx, &d, compute.NewRegionOperationsRESTClient),
		regionResizes:     dial(ctx, &d, compute.NewRegionInstanceGroupManagerResizeRequestsRESTClient),
		regionTemplates:   dial(ctx, &d, compute.NewRegionInstanceTemplatesRESTClient),
		regions:           dial(ctx, &d, compute.NewRegionsRESTClient),
		snapshots:         dial(ctx, &d, compute.NewSnapshotsRESTClient),
		subnetworks:       dial(ctx, &d, compute.NewSubnetworksRESTClient),
		targetPools:       dial(ctx, &d, compute.NewTargetPoolsRESTClient),
		templates:         dial(ctx, &d, compute.NewInstanceTemplatesRESTClient),
		zoneOperations:    dial(ctx, &d, compute.NewZoneOperationsRESTClient),
		zones:             dial(ctx, &d, compute.NewZonesRESTClient),
	}
	web.Transport = attributing{fromContext{guard}, c}
	if d.err != nil {
		return nil, fmt.Errorf("making Google's clients: %w", d.err)
	}
	return c, nil
}

// Close lets go of idle connections, which are all that the client holds.
func (c *Client) Close() { c.network.CloseIdleConnections() }

type dialer struct {
	options []option.ClientOption
	err     error
}

func dial[C any](ctx context.Context, d *dialer, open func(context.Context, ...option.ClientOption) (*C, error)) *C {
	client, err := open(ctx, d.options...)
	d.err = errors.Join(d.err, err)
	return client
}
