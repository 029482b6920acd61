package plan

import (
	"strings"

	"drover/internal/collect"
)

// Kind says what a plan makes.
type Kind string

// The kinds of plan.
const (
	KindGroup    Kind = "group"
	KindTemplate Kind = "template"
	KindVM       Kind = "vm"
	KindNodePool Kind = "nodepool"
)

// KindInfo is what pages, routes and the command line need to know of a kind.
type KindInfo struct {
	Kind Kind
	// Collection holds the resource that a plan of the kind stands for.
	Collection Collection
	// Path is where the pages and the JSON API list those resources.
	Path string
	// Title, Summary and Icon present the kind where a person chooses one.
	Title, Summary, Icon string
	// Watched is set if the server keeps a list of the resources at all times. Others are listed on demand.
	Watched bool
	// InCluster is set if the resource belongs to a GKE cluster, which is part of its address and decides its location.
	InCluster bool
	// MayBeGlobal is set if the resource need not be in a zone or region.
	MayBeGlobal bool
	// Portable is set if a plan only describes VMs in general, so that a copy of it suits another zone.
	Portable bool
	// Rolls is set if the resource is a managed group, whose VMs get a change through a rollout.
	Rolls bool
	// Immutable is set if the resource cannot be edited, so that each change makes another under a new name.
	Immutable bool
}

// Kinds lists every kind, in the order in which they are offered.
var Kinds = []KindInfo{
	{Kind: KindGroup, Collection: Groups, Path: "/groups", Watched: true, Portable: true, Rolls: true,
		Title: "Managed group", Icon: "layers", Summary: "Identical VMs that Google keeps running."},
	{Kind: KindTemplate, Collection: Templates, Path: "/templates", MayBeGlobal: true, Portable: true, Immutable: true,
		Title: "Template", Icon: "file-text", Summary: "A description of a VM, for another tool to use."},
	{Kind: KindVM, Collection: Instances, Path: "/vms",
		Title: "Single VM", Icon: "server", Summary: "One VM, with disks and schedules of its own."},
	{Kind: KindNodePool, Collection: NodePools, Path: "/pools", InCluster: true,
		Title: "GKE node pool", Icon: "boxes", Summary: "Nodes for a cluster that you already have."},
}

func findKind(matches func(KindInfo) bool) KindInfo {
	info, _ := collect.Find(Kinds, matches)
	return info
}

// Info is zero for a word that is no kind.
func (k Kind) Info() KindInfo { return findKind(func(info KindInfo) bool { return info.Kind == k }) }

// KindOf returns the kind of plan that stands for a resource of a collection, or "".
func KindOf(collection Collection) Kind {
	return findKind(func(info KindInfo) bool { return info.Collection == collection }).Kind
}

// Noun names the kind within a sentence.
func (k Kind) Noun() string { return k.Info().Collection.Noun() }

// nouns are Drover's only words for resources.
var nouns = map[Collection]string{
	Groups: "group", Templates: "template", Instances: "VM", NodePools: "node pool", Clusters: "cluster",
	Autoscalers: "autoscaler", HealthChecks: "health check", BackendServices: "backend service",
	Snapshots: "snapshot", Addresses: "address",
	InstanceGroups: "instance group", Disks: "disk", ResourcePolicies: "policy", ServiceAccounts: "service account",
}

// Noun names one resource of the collection within a sentence.
func (c Collection) Noun() string {
	if noun, known := nouns[c]; known {
		return noun
	}
	return string(c)
}

// Label says what a resource is and what it is called: "group web".
func (l Link) Label() string { return l.Collection.Noun() + " " + l.Name }

// Capitalize makes words fit to start a sentence or a heading. They must start with an ASCII letter.
func Capitalize(words string) string {
	first := min(1, len(words))
	return strings.ToUpper(words[:first]) + words[first:]
}
