package check

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/internal/plan"
)

var sysctls = strings.Fields(`
	fs.aio-max-nr fs.file-max fs.inotify.max_user_instances fs.inotify.max_user_watches fs.nr_open
	kernel.core_pattern kernel.dmesg_restrict kernel.keys.maxbytes kernel.keys.maxkeys kernel.kptr_restrict
	kernel.perf_event_paranoid kernel.sched_rt_runtime_us kernel.shmall kernel.shmmax kernel.shmmni
	kernel.softlockup_panic kernel.sysrq kernel.yama.ptrace_scope
	net.core.busy_poll net.core.busy_read net.core.netdev_max_backlog net.core.optmem_max net.core.rmem_default
	net.core.rmem_max net.core.somaxconn net.core.wmem_default net.core.wmem_max
	net.ipv4.neigh.default.gc_thresh1 net.ipv4.neigh.default.gc_thresh2 net.ipv4.neigh.default.gc_thresh3
	net.ipv4.tcp_congestion_control net.ipv4.tcp_ecn net.ipv4.tcp_max_orphans net.ipv4.tcp_max_tw_buckets
	net.ipv4.tcp_mtu_probing net.ipv4.tcp_rmem net.ipv4.tcp_syn_retries net.ipv4.tcp_tw_reuse net.ipv4.tcp_wmem
	net.ipv6.conf.all.disable_ipv6 net.ipv6.conf.default.disable_ipv6
	net.netfilter.nf_conntrack_acct net.netfilter.nf_conntrack_buckets net.netfilter.nf_conntrack_max
	net.netfilter.nf_conntrack_tcp_timeout_close_wait net.netfilter.nf_conntrack_tcp_timeout_established
	net.netfilter.nf_conntrack_tcp_timeout_time_wait
	vm.dirty_background_bytes vm.dirty_background_ratio vm.dirty_bytes vm.dirty_expire_centisecs vm.dirty_ratio
	vm.dirty_writeback_centisecs vm.max_map_count vm.min_free_kbytes vm.overcommit_memory vm.overcommit_ratio
	vm.swappiness vm.vfs_cache_pressure vm.watermark_scale_factor`)

func (c *checker) nodeSysctls() {
	for _, name := range sortedKeys(c.NodePool.GetConfig().GetLinuxNodeConfig().GetSysctls()) {
		if !slices.Contains(sysctls, name) {
			c.at(plan.Member(nodeField+".linuxNodeConfig.sysctls", name), "GKE does not let a pool set %s.", plan.Quote(name)).remove()
		}
	}
}

func (c *checker) kubelet() {
	const path = kubeletField + "."
	config := c.NodePool.GetConfig().GetKubeletConfig()
	if config == nil {
		return
	}
	c.oneOf(path+"cpuManagerPolicy", config.GetCpuManagerPolicy(), "none", "static")
	c.oneOf(path+"memoryManager.policy", strings.ToLower(config.GetMemoryManager().GetPolicy()), "none", "static")
	c.oneOf(path+"topologyManager.policy", config.GetTopologyManager().GetPolicy(), "none", "restricted", "best-effort", "single-numa-node")
	c.oneOf(path+"topologyManager.scope", config.GetTopologyManager().GetScope(), "container", "pod")
	bound(c, path+"podPidsLimit", plan.NonZero(config.GetPodPidsLimit()), 1024, 4194303, "The processes of a pod")
	bound(c, path+"containerLogMaxFiles", plan.NonZero(config.GetContainerLogMaxFiles()), 2, 10, "The number of log files")
	bound(c, path+"maxParallelImagePulls", plan.NonZero(config.GetMaxParallelImagePulls()), 2, 5, "The number of image pulls")
	bound(c, path+"evictionMaxPodGracePeriodSeconds", plan.NonZero(config.GetEvictionMaxPodGracePeriodSeconds()), 0, 300, "The grace period, in seconds,")
	high := config.GetImageGcHighThresholdPercent()
	bound(c, path+"imageGcHighThresholdPercent", plan.NonZero(high), 10, 85, "The high threshold")
	if low := config.GetImageGcLowThresholdPercent(); high >= 10 && low == 0 && high <= 80 {
		c.at(path+"imageGcHighThresholdPercent", "The high threshold must be above the low one, which is 80 unless it is set.").remove()
	} else {
		bound(c, path+"imageGcLowThresholdPercent", plan.NonZero(low), 10, max(11, min(cmp.Or(high, 85), 85))-1, "The low threshold, which is below the high one,")
	}
	c.period(path+"cpuCfsQuotaPeriod", config.GetCpuCfsQuotaPeriod(), time.Millisecond, time.Second)
	c.period(path+"imageMinimumGcAge", config.GetImageMinimumGcAge(), time.Millisecond, 2*time.Minute)
	if age := config.GetImageMaximumGcAge(); age != "" {
		least, _ := time.ParseDuration(cmp.Or(config.GetImageMinimumGcAge(), "2m"))
		if most, err := time.ParseDuration(age); err != nil || most != 0 && most <= least {
			c.at(path+"imageMaximumGcAge", "This is 0s, or a time with its unit that is longer than the least age of %s.", least).remove()
		}
	}
	if size := config.GetContainerLogMaxSize(); size != "" {
		if kib := kibibytes(size); kib < 10<<10 || kib > 500<<10 {
			c.at(path+"containerLogMaxSize", "A log file's size is from 10Mi to 500Mi.").remove()
		}
	}
	for i, name := range config.GetAllowedUnsafeSysctls() {
		if !unsafeSysctl.MatchString(name) {
			c.at(plan.Item(path+"allowedUnsafeSysctls", i), "Only kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* and net.* can be allowed.").remove()
		}
	}
}

// kibibytes reads a size such as 10Mi, and returns 0 for anything else.
func kibibytes(size string) int {
	n, _ := strconv.Atoi(size[:max(0, len(size)-2)])
	return n * map[string]int{"Ki": 1, "Mi": 1 << 10, "Gi": 1 << 20}[size[max(0, len(size)-2):]]
}

// leastEvictionPercent has the lowest threshold of each signal that is a percentage. The highest is 50 for all.
var leastEvictionPercent = map[string]float64{"nodefsAvailable": 10, "nodefsInodesFree": 5, "imagefsAvailable": 15, "imagefsInodesFree": 5, "pidAvailable": 10}

func (c *checker) eviction() {
	const soft, grace, reclaim = kubeletField + ".evictionSoft", kubeletField + ".evictionSoftGracePeriod", kubeletField + ".evictionMinimumReclaim"
	if c.NodePool.GetConfig().GetKubeletConfig() == nil {
		return
	}
	percent := func(field string, least, most float64) {
		digits, isPercent := strings.CutSuffix(c.Get(field), "%")
		if n, err := strconv.ParseFloat(digits, 64); !isPercent || err != nil || n < least || n > most {
			c.at(field, "This is a percentage from %g%% to %g%%.", least, most)
		}
	}
	for _, signal := range c.Keys(soft) {
		field := plan.Member(soft, signal)
		if least, isPercent := leastEvictionPercent[signal]; isPercent {
			percent(field, least, 50)
		} else if mb := kibibytes(c.Get(field)) >> 10; mb < 100 || c.machine.MemoryMB > 0 && mb > c.machine.MemoryMB/2 {
			c.at(field, "This is a size from 100Mi to half of the node's memory.")
		}
		if period, err := time.ParseDuration(c.Get(plan.Member(grace, signal))); err != nil || period < 0 {
			c.at(plan.Member(grace, signal), "A soft threshold needs a grace period, such as 30s.").use("30s")
		}
	}
	for _, signal := range c.Keys(reclaim) {
		percent(plan.Member(reclaim, signal), 0, 10)
	}
}

var unsafeSysctl = regexp.MustCompile(`^(kernel\.(shm|msg|sem)|fs\.mqueue\.|net\.)`)

func (c *checker) oneOf(field, value string, choices ...string) {
	if value != "" && !slices.Contains(choices, value) {
		c.at(field, "This is %s.", plan.Either(choices)).suggest(value, choices)
	}
}

func (c *checker) period(field, text string, least, most time.Duration) {
	if d, err := time.ParseDuration(text); text != "" && (err != nil || d < least || d > most) {
		c.at(field, "This is a time with its unit, from %s to %s.", least, most).remove()
	}
}
