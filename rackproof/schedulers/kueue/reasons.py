"""Map the pending messages of Kueue 0.17 to 0.21 to the reasons that feature files use."""

import re

from rackproof.matchers.views import PendingReason

UNTRACKED_REASONS = (
    PendingReason.MISSING_QUEUE,
    PendingReason.ADMISSION_BLOCKED,
    PendingReason.PREEMPTION_BLOCKED,
    PendingReason.CHECK_FAILED,
    PendingReason.INVALID_REQUEST,
    PendingReason.LIMIT_RANGE,
    PendingReason.INVALID_CLAIM,
)
"""The reasons for which the journal cannot show that the cause still holds."""

# Ordered from closest to admission to farthest. If flavors give different reasons, the first match applies.
PENDING_REASON_PATTERNS = {
    PendingReason.ADMISSION_BLOCKED: r"waiting for all admitted workloads to be in PodsReady condition",
    PendingReason.PREEMPTION_BLOCKED: r"requires preemption, but it's gated|preemptions blocked by PreemptionLimit",
    PendingReason.NO_CAPACITY: (
        r"allows to fit only|doesn't allow to fit|no topology domains|excludes all topology domains"
        r"|cannot place the partial slice|cannot find replacement assignment|[Cc]annot replace the node"
        r"|includes nodes outside the flavor topology|TAS Balanced Placement: "
    ),
    PendingReason.QUOTA_IN_USE: r"insufficient unused quota",
    PendingReason.QUOTA_TOO_SMALL: r"insufficient quota for",
    PendingReason.NO_FLAVOR: (
        r"doesn't match node affinity|untolerated taint|supports only TopologyAwareScheduling"
        r"|more than one TAS flavor assigned|flavor since the original workload|due to WorkloadAllowedResourceFlavor"
        r"|[Ff]lavor \S+ (not found|information missing)|not found in the nomination mapping"
        r"|below LastAcceptableFlavorName|Migration is disabled by|more favorable variant is already admitted"
    ),
    PendingReason.UNCOVERED_RESOURCE: r"unavailable in ClusterQueue|does not provide resource",
    PendingReason.UNKNOWN_LEVEL: (r"does not contain (the requested|a topology) level|no requested topology level"),
    PendingReason.NO_TOPOLOGY: (
        r"does not support TopologyAwareScheduling|there is no TAS cache information|no TAS flavor assigned"
    ),
    PendingReason.LIMIT_RANGE: r"didn't satisfy LimitRange",
    PendingReason.INVALID_CLAIM: (
        r"does not support use of resource claims|uses DRA resources but"
        r"|^\[?spec\.podSets\[\d+\]\S*\.(resourceClaims|resources\.requests)"
    ),
    PendingReason.INVALID_REQUEST: (
        r"resources validation failed|resourceUsage cannot store|slice size not provided"
        r"|invalid (affinity node selectors|node selectors|preferred node affinity|podSetUpdate)"
        r"|additional slice layer (size|topology)|is (above|below) the podset topology|topology level not specified"
        r"|is not supported with ElasticJobs|unable to calculate domain capacities"
    ),
    PendingReason.CHECK_FAILED: (
        r"has failed admission checks|^Evicted due to AdmissionCheck|^At least one admission check is false"
    ),
    PendingReason.ON_HOLD: r"^The workload is deactivated|^Admission is gated by|^Job is on hold|workload on hold$",
    PendingReason.NAMESPACE_MISMATCH: (
        r"(?i)namespace doesn't match ClusterQueue selector|^invalid namespace selector"
        r"|^workload namespace \S+ does not exist"
    ),
    PendingReason.MISSING_QUEUE: r"Queue \S* (doesn't exist|is terminating or missing)|^ClusterQueue \S+ not found",
    PendingReason.INACTIVE_QUEUE: r"Queue (\S+ )?is (inactive|stopped)",
    # Kueue copies the message of an eviction, which remains until it evaluates the Workload again.
    PendingReason.EVICTED: (
        r"^(Preempted to accommodate|Evicted to accommodate|Exceeded the PodsReady timeout"
        r"|Workload (was evicted|eviction triggered))"
    ),
}
UNEVALUATED_MESSAGE_PATTERN = re.compile(
    r"Workload is pending evaluation|Bypassed scheduling evaluation|.*waiting for quota reservation$"
)
"""Matches the start of a placeholder that Kueue sets before its scheduler has evaluated a Workload."""
TRANSIENT_MESSAGE_PATTERN = re.compile(
    r"Pending the (preemption|migration)|no longer fits after|overlapping preemption targets|will retry|will fit after"
    r"|deferred to the next scheduling cycle|changed while it was being scheduled|Failed to admit workload"
    r"|internal lookup failure|Could not obtain workload namespace|preemption targets exceed remaining"
)
"""Matches a message that Kueue will replace without a further event."""


def parse_pending_reason(pending_message: str) -> PendingReason | None:
    """Classify `pending_message`. Pass Kueue's original text, since a display name could add or hide a match.

    A transient message has no reason, though it may quote one.
    """
    if not pending_message or TRANSIENT_MESSAGE_PATTERN.search(pending_message.rpartition(". Then: ")[2]):
        return None
    for flavor in re.findall(r"insufficient quota for \S+ in flavor ([^\s,]+)", pending_message):
        # Quota usage is irrelevant in a flavor whose total quota is too small for the work.
        pending_message = re.sub(
            rf"insufficient unused quota for \S+ in flavor {re.escape(flavor)},", "", pending_message
        )
    return next(
        (reason for reason, pattern in PENDING_REASON_PATTERNS.items() if re.search(pattern, pending_message)), None
    )
