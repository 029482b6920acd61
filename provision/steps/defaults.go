package steps

import (
	"maps"
	"regexp"
	"strings"

	"drover/internal/plan"
)

// assumed matches what Google gives to a setting of a VM or a pool that is left out, as "path=value".
var assumed = regexp.MustCompile(`(` + strings.Join([]string{
	`\]\.mode=READ_WRITE`, `\]\.type=PERSISTENT`, `\]\.interface=SCSI`, `\]\.deviceName=persistent-disk-\d+`,
	`initializeParams\.diskType=(.*/)?pd-standard`, `\]\.name=(external-nat|External NAT|external-ipv6)`,
	`\.networkTier=PREMIUM`, `\.stackType=IPV4_ONLY`, `\.totalEgressBandwidthTier=DEFAULT`,
	`\.onHostMaintenance=MIGRATE`, `\.provisioningModel=STANDARD`, `\.keyRevocationActionType=NONE`,
	`\.consumeReservationType=ANY_RESERVATION`, `upgradeSettings\.strategy=SURGE`, `config\.serviceAccount=default`,
	`\.minCpuPlatform=(?i:automatic)`, `\.privateIpv6GoogleAccess=INHERIT_FROM_SUBNETWORK`, `\.igmpQuery=IGMP_QUERY_DISABLED`,
	`config\.imageType=(?i:cos_containerd)`,
	`\.architectureTaintBehavior=ARM`, `variantConfig\.variant=DEFAULT`, `\.cpuManagerPolicy=none`, `\.cpuCfsQuotaPeriod=100ms`,
	`Manager\.policy=(?i:none)`, `topologyManager\.scope=container`, `\.containerLogMaxSize=10Mi`, `\.containerLogMaxFiles=5`,
	`\.imageGcLowThresholdPercent=80`, `\.imageGcHighThresholdPercent=85`, `\.imageMinimumGcAge=2m(0s)?`, `\.imageMaximumGcAge=0s`,
}, "|") + `)$`)

// onUnlessStated matches the switches whose default is true.
var onUnlessStated = regexp.MustCompile(`^(instance|vm)\..*\.(automaticRestart|enableVtpm|enableIntegrityMonitoring)$|\.cpuCfsQuota$`)

// zeroCounts matches the numbers whose default is not 0.
var zeroCounts = regexp.MustCompile(`\.(fixed|localSsdRecoveryTimeout\.seconds)$`)

// usersKey matches the paths that end in a key of the user's own, which has no default.
var usersKey = regexp.MustCompile(`([lL]abels|metadata|Tags|sysctls|\.tags|statefulPolicy)[.\[]`)

// IsDefault reports whether a value at a plan's path is the one that Google gives to what is left out.
func IsDefault(path, value string) bool {
	switch {
	case value == "":
		return true
	case usersKey.MatchString(path) || strings.HasSuffix(path, "]"):
		return false
	case onUnlessStated.MatchString(path):
		return value == "true"
	default:
		return isEmpty(value) || value == "false" || value == "0" && !zeroCounts.MatchString(path) || assumed.MatchString(path+"="+value)
	}
}

// OnlyDefaults reports whether a change does no more than state one of Google's defaults, or stop stating it.
func OnlyDefaults(change plan.Change) bool {
	return IsDefault(change.Field, change.Old) && IsDefault(change.Field, change.New)
}

// SetByGoogle reports whether Google sets a label by itself.
func SetByGoogle(key string) bool {
	return strings.HasPrefix(key, "goog-") || strings.HasPrefix(key, "sandbox.gke.io/") || key == "cloud.google.com/gke-queued"
}

// WithoutGoogles drops the labels that Google adds by itself, unless they are among those stated.
func WithoutGoogles(labels, stated map[string]string) map[string]string {
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		_, isStated := stated[key]
		return SetByGoogle(key) && !isStated
	})
	return labels
}
