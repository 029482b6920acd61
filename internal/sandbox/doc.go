// Package sandbox simulates the parts of Compute Engine, GKE, IAM and Cloud Billing that
// Drover uses, behind Google's own REST paths. It is as awkward as the real
// service: operations take time and can end with an error, a group's operation
// ends before its VMs exist, and failures to make VMs show only in the group.
//
// Nothing runs in the background. Each request or control first replays, in
// order, every event that fell due since the last one, so the same calls at the
// same times always give the same answers, also inside a testing/synctest
// bubble. docs/contributing/sandbox.md lists the known gaps.
//
// # The world
//
// The project is demo-project. Zones, machine types and public images are Google's. It starts with no groups, templates,
// VMs or node pools. A second project, demo-staging, has the same networks and clusters, and may use the first one's
// images.
//
//   - The networks default and storage each have a subnet of their own name in every region. Subnet default has the
//     secondary range pods. Health checks do not reach storage.
//   - Both projects are service projects of demo-host, whose network shared is a Shared VPC.
//   - The GKE clusters are demo (us-central1-a) and demo-regional (us-central1), with node versions 1.33 to 1.35.
//   - The project's images are x86 and 10 GB. talos, app-v1, app-v2, app-80 and app-8080 declare UEFI and gVNIC,
//     constellation also SEV and SEV-SNP, and legacy-bios nothing.
//   - app-broken boots and never serves. app-flaky serves for 4 s after each boot, then fails. Both say why on the serial
//     console. app-errors passes every health check, and answers a fifth of its requests with a 500.
//   - app-80 and app-8080 answer on that port alone. Other images answer on every port but 9999.
//   - a2 machines are sold out in us-central1-f. A zone that lacks a confidential technology also reports a stock-out.
//
// # What may surprise
//
//   - A change is checked on the call and again when its operation ends, so an operation can end DONE with an error.
//   - A VM that cannot be made is tried again for ever.
//   - A new health check is silent for one boot delay, and a new service account is unusable for two.
//   - Compute Engine's metrics are hidden for four minutes, as Google's are.
//
// # In tests
//
// [New] returns an http.Handler, whose Transport reaches it without a socket. With the other methods of [Cloud] a test
// adds resources, disturbs VMs, injects faults and observes which VMs really serve.
//
// # Layout
//
// Code outside the sandbox imports only this package, whose [Cloud] wires together a package for each family of
// resources. Such a package has a Controller, whose New registers its routes and its part of the state file. To add one,
// call its New from assemble in cloud.go. A package that uses a resource from below says so with AddUser, which keeps
// that resource from being deleted.
package sandbox
