package decide

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/plan"
)

// Differences compares two plans by what they build. It passes over spelling, and over whatever one states and the other
// leaves to Google to the same effect.
func Differences(older, newer *plan.Plan) []plan.Change {
	return slices.DeleteFunc(plan.Diff(built(older), built(newer)), func(change plan.Change) bool {
		return goesWithoutSaying(change.Field, change.Old) && goesWithoutSaying(change.Field, change.New)
	})
}

// built returns the resolved form of a plan, less what is Drover's own or is said twice.
func built(stated *plan.Plan) *plan.Plan {
	p, _ := plan.Resolve(stated, nil)
	p.Rollout, p.Ignore = plan.Rollout{}, nil
	if p.Group != nil {
		if p.Group.Description == nil {
			p.Group.Description = optional(p.Description)
		}
		if scaled(p.Autoscaling) {
			p.Group.TargetSize = nil
		}
		p.Group = plainGroup(p.Group, p.ZoneCount())
	}
	p.Autoscaling, p.HealthCheck = plainForm(p.Autoscaling), plainForm(p.HealthCheck)
	for _, disk := range p.Instance.GetDisks() {
		if made := disk.InitializeParams; made != nil {
			made.DiskSizeGb, disk.DiskSizeGb = cmp.Or(made.DiskSizeGb, disk.DiskSizeGb), nil
		}
	}
	for _, nic := range p.Instance.GetNetworkInterfaces() {
		if nic.GetSubnetwork() != "" {
			nic.Network = nil
		}
	}
	// In a pool, a switch that is left out is off, and only a whole section that is left out has defaults.
	if pool := p.NodePool; pool.GetConfig() != nil {
		pool.Management = cmp.Or(pool.Management, usualManagement())
		pool.Config.ShieldedInstanceConfig = cmp.Or(pool.Config.ShieldedInstanceConfig, &containerpb.ShieldedInstanceConfig{EnableIntegrityMonitoring: true})
	}
	slices.SortFunc(p.Disks, byName[*computepb.Disk])
	slices.SortFunc(p.ResourcePolicies, byName[*computepb.ResourcePolicy])
	return p
}

func byName[M interface{ GetName() string }](a, b M) int {
	return strings.Compare(a.GetName(), b.GetName())
}

// assumed matches what Google gives to a setting of a VM or a pool that is left out, as "path=value".
var assumed = regexp.MustCompile(`(` + strings.Join([]string{
	`\]\.mode=READ_WRITE`, `\]\.type=PERSISTENT`, `\]\.interface=SCSI`, `\]\.deviceName=persistent-disk-\d+`,
	`initializeParams\.diskType=(.*/)?pd-standard`, `\]\.name=(external-nat|External NAT|external-ipv6)`,
	`\.networkTier=PREMIUM`, `\.stackType=IPV4_ONLY`, `\.totalEgressBandwidthTier=DEFAULT`,
	`\.onHostMaintenance=MIGRATE`, `\.provisioningModel=STANDARD`, `\.keyRevocationActionType=NONE`,
	`\.consumeReservationType=ANY_RESERVATION`, `upgradeSettings\.strategy=SURGE`, `config\.serviceAccount=default`,
}, "|") + `)$`)

// onUnlessStated matches the switches whose default is true.
var onUnlessStated = regexp.MustCompile(`^(instance|vm)\..*\.(automaticRestart|enableVtpm|enableIntegrityMonitoring)$|\.cpuCfsQuota$`)

// usersKey matches the paths that end in a key of the user's own, which has no default.
var usersKey = regexp.MustCompile(`([lL]abels|metadata|Tags|sysctls|\.tags|statefulPolicy)[.\[]`)

func goesWithoutSaying(path, value string) bool {
	switch {
	case value == "":
		return true
	case usersKey.MatchString(path) || strings.HasSuffix(path, "]"):
		return false
	case onUnlessStated.MatchString(path):
		return value == "true"
	default:
		return isEmpty(value) || value == "false" || value == "0" && !strings.HasSuffix(path, ".fixed") || assumed.MatchString(path+"="+value)
	}
}

// Amended returns an adopted plan with those sections of an imported one in which the two differ. The others stay as
// Google has them, so that a new size, say, does not also roll out a template that is only spelt another way.
func Amended(adopted, imported *plan.Plan) (*plan.Plan, error) {
	amended, taken := adopted.Clone(), map[string]bool{}
	for _, change := range Differences(adopted, imported) {
		section := change.Field[:strings.IndexAny(change.Field+".", ".[")]
		if !taken[section] {
			if err := amended.Set(section, imported.Get(section)); err != nil {
				return nil, err
			}
		}
		taken[section] = true
	}
	// Without an autoscaler a group needs its size, and with a health check of its own it names none.
	if taken["autoscaling"] || taken["healthCheck"] {
		amended.Group = proto.CloneOf(imported.Group)
	}
	return amended, nil
}
