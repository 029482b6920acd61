package steps

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A resource as Google returns it has two plainer forms. Its stated form is what someone could have sent to make it. Its
// plain form also leaves out Google's defaults, so that two resources that mean the same are equal.

// outputOnly lists, by message, the fields that only Google writes, and those that a plan holds in another way. It follows
// the prose of Compute Engine's reference, since that API lacks the marks that plan.OutputOnly reads.
var outputOnly = map[protoreflect.Name][]string{
	"": {"kind", "fingerprint", "selfLink", "creationTimestamp", "satisfiesPzi", "satisfiesPzs"},

	"InstanceGroupManager": {"id", "name", "zone", "region", "instanceGroup", "currentActions", "status", "instanceTemplate", "versions"},
	"FixedOrPercent":       {"calculated"},
	"HealthCheck":          {"id"},
	"AttachedDisk":         {"architecture", "index", "licenses", "savedState", "shieldedInstanceInitialState"},
	"NetworkInterface":     {"name", "ipv6AccessType"},

	"ResourcePolicyHourlyCycle":          {"duration"},
	"ResourcePolicyDailyCycle":           {"duration"},
	"ResourcePolicyWeeklyCycleDayOfWeek": {"duration"},
}

// defaults are the values that Google gives to what is left out, by message and field. Empty text and false are
// defaults everywhere.
var defaults = map[protoreflect.Name]map[string]string{
	"InstanceGroupManager": {"listManagedInstancesResults": "PAGELESS", "targetStoppedSize": "0", "targetSuspendedSize": "0"},
	"InstanceGroupManagerUpdatePolicy": {"type": "OPPORTUNISTIC", "minimalAction": "REPLACE", "mostDisruptiveAllowedAction": "REPLACE",
		"replacementMethod": "SUBSTITUTE", "instanceRedistributionType": "PROACTIVE"},
	"InstanceGroupManagerInstanceLifecyclePolicy": {"forceUpdateOnRepair": "NO", "defaultActionOnFailure": "REPAIR",
		"onFailedHealthCheck": "DEFAULT_ACTION"},
	"InstanceGroupManagerInstanceLifecyclePolicyOnRepair": {"allowChangingZone": "NO"},
	"InstanceGroupManagerAutoHealingPolicy":               {"initialDelaySec": "0"},
	"InstanceGroupManagerStandbyPolicy":                   {"mode": "MANUAL", "initialDelaySec": "0"},
	"InstanceGroupManagerTargetSizePolicy":                {"mode": "INDIVIDUAL"},
	"DistributionPolicy":                                  {"targetShape": "EVEN"},
	"StatefulPolicyPreservedStateDiskDevice":              {"autoDelete": "NEVER"},
	"StatefulPolicyPreservedStateNetworkIp":               {"autoDelete": "NEVER"},

	"AutoscalingPolicy":                         {"mode": "ON", "coolDownPeriodSec": "60", "stabilizationPeriodSec": "600"},
	"AutoscalingPolicyCpuUtilization":           {"utilizationTarget": "0.6", "predictiveMethod": "NONE"},
	"AutoscalingPolicyLoadBalancingUtilization": {"utilizationTarget": "0.8"},
	"AutoscalingPolicyScalingSchedule":          {"timeZone": "UTC"},

	"HealthCheck":        {"checkIntervalSec": "5", "timeoutSec": "5", "healthyThreshold": "2", "unhealthyThreshold": "2"},
	"HTTPHealthCheck":    probeDefaults("80"),
	"TCPHealthCheck":     probeDefaults("80"),
	"HTTPSHealthCheck":   probeDefaults("443"),
	"HTTP2HealthCheck":   probeDefaults("443"),
	"SSLHealthCheck":     probeDefaults("443"),
	"GRPCHealthCheck":    probeDefaults(""),
	"GRPCTLSHealthCheck": probeDefaults(""),

	"ResourcePolicyInstanceSchedulePolicy":                {"timeZone": "UTC"},
	"ResourcePolicySnapshotSchedulePolicyRetentionPolicy": {"onSourceDiskDelete": "KEEP_AUTO_SNAPSHOTS"},
}

func probeDefaults(port string) map[string]string {
	return map[string]string{"port": port, "requestPath": "/", "proxyHeader": "NONE", "portSpecification": "USE_FIXED_PORT"}
}

// ownWords are the fields whose text is the user's, although it may look like a link.
var ownWords = []string{"value", "description", "request", "response"}

var linkHost = regexp.MustCompile(`^https://[a-z.]+/compute/[a-z0-9]+/projects/`)

// StatedForm returns a resource as someone could have sent it.
func StatedForm[M proto.Message](resource M) M { return reduced(resource, false) }

// PlainForm is StatedForm without Google's defaults.
func PlainForm[M proto.Message](resource M) M { return reduced(resource, true) }

func reduced[M proto.Message](resource M, plain bool) M {
	resource = proto.CloneOf(resource)
	if m := resource.ProtoReflect(); m.IsValid() {
		reduce(m, plain)
	}
	return resource
}

func reduce(m protoreflect.Message, plain bool) {
	message := m.Descriptor().Name()
	for field, value := range m.Range {
		name := field.JSONName()
		switch {
		case slices.Contains(outputOnly[""], name), slices.Contains(outputOnly[message], name):
			m.Clear(field)
		case field.IsMap():
			for _, entry := range value.Map().Range {
				if field.MapValue().Message() != nil {
					reduce(entry.Message(), plain)
				}
			}
		case field.IsList():
			reduceList(field, value.List(), plain)
		case field.Message() != nil:
			// An empty object that was sent so may mean something. One that held only Google's own fields does not.
			held := !IsEmpty(value.Message())
			reduce(value.Message(), plain)
			if IsEmpty(value.Message()) && (held || plain) {
				m.Clear(field)
			}
		case plain && (value.String() == defaults[message][name] || field.Kind() == protoreflect.BoolKind && !value.Bool()):
			m.Clear(field)
		case field.Kind() == protoreflect.StringKind && !slices.Contains(ownWords, name):
			m.Set(field, partialLink(value))
		}
	}
}

func reduceList(field protoreflect.FieldDescriptor, list protoreflect.List, plain bool) {
	for i := range list.Len() {
		if field.Message() != nil {
			reduce(list.Get(i).Message(), plain)
		} else if field.Kind() == protoreflect.StringKind {
			list.Set(i, partialLink(list.Get(i)))
		}
	}
}

func partialLink(text protoreflect.Value) protoreflect.Value {
	if host := linkHost.FindString(text.String()); host != "" {
		return protoreflect.ValueOfString("projects/" + strings.TrimPrefix(text.String(), host))
	}
	return text
}

// IsEmpty reports whether a message has no field set.
func IsEmpty(m protoreflect.Message) bool { return proto.Size(m.Interface()) == 0 }
