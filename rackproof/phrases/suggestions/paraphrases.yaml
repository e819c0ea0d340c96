# Other ways to say a step. `step` is a phrase's pattern, or text in that syntax that fixes some values or adds a
# table. Fields take values in order, those whose names end in 2 last. `as` separates paraphrases with ";", and leaves
# out names and amounts, since the fields account for them. In a tie, the earlier entry wins. With `is_about_object`, the
# first name is ignored. A `step` that starts with "#" is advice, for a meaning that has no phrase.
given:
  - step: '{blocks:count} block(s) of {racks:count} rack(s) of {nodes:count} node(s), each with {amount}'
    as: blocks racks nodes
  - step: '{blocks:count} block(s) of 1 rack of {nodes:count} node(s), each with {amount}'
    as: blocks nodes
  - step: '{racks:count} rack(s) of {nodes:count} node(s)[ labeled {labels}], each with {amount}'
    as: racks nodes; racks; cluster racks nodes; add rack nodes
  - step: '{nodes:count} node(s)[ labeled {labels}], each with {amount}'
    as: nodes; cluster nodes; nodes labeled; H100 nodes; spot nodes; add nodes; cluster; cluster H100; CPU-only nodes
  - step: |-
      these nodes:
      |node|has|
      |{node:name}|{amount}|
    as: node; has
  - step: |-
      these nodes:
      |node|has|labels|
      |{node:name}|{amount}|{labels}|
    as: H100; labeled
  - step: |-
      these nodes:
      |node|{level}|has|
      |{node:name}|{domain:name}|{amount}|
    as: nodes; H100 nodes; has nodes; contains nodes
  - step: 'a queue {name} with a quota of {amount}'
    as: quota; has; queue quota; not topology-aware quota; is created with quota; guaranteed; guaranteed quota; can use at most; limited to
  - step: 'a queue {name} with a quota of 0 GPUs'
    as: no quota; no quota of its own
  - step: 'a topology-aware queue {name} with a quota of {amount}'
    as: topology-aware; topology-aware quota; topology-aware limited to; topology-aware guaranteed
  - step: |-
      a queue {name} with these quotas:
      |flavor|quota|
      |{flavor:name}|{amount}|
      [|{flavor2:name}|{amount2:amount}|]
    as: quota H100; quota flavor; prefers H100 falls back; prefers H100; tries flavor first; H100 first
  - step: |-
      these flavors:
      |flavor|node labels|
      |{flavor:name}|{labels}|
      [|{flavor2:name}|{labels2:labels}|]
    as: flavor; flavor nodes labeled; flavor H100 nodes
  - step: |-
      these queues form a cohort:
      |queue|quota|
      |{queue}|{amount}|
      [|{queue2:queue}|{amount2:amount}|]
    as: >-
      cohort; same cohort; share cohort; quota cohort; share quota; share idle quota; can borrow; can borrow from each
      other; can borrow idle quota; no quota cohort; belongs to cohort; can lend
  - step: |-
      these queues form a cohort:
      |queue|quota|
      |{queue}|<amount>|
      |{queue2:queue}|<amount>|
    as: >-
      cohort; same cohort; share cohort; share quota; share idle quota; can borrow; can borrow from each other; can
      borrow idle quota
  - step: 'the queue {queue} may borrow at most {amount}[ of the flavor {flavor:name}]'
    as: can borrow; borrowing limit; borrow at most
  - step: 'the queue {queue} may borrow at most 0 GPUs'
    as: cannot borrow; borrowing is disabled; no borrowing; cannot exceed quota
  - step: 'the queue {queue} lends at most {amount}[ of the flavor {flavor:name}]'
    as: lends; lending limit; can lend; shares at most
  - step: 'the queue {queue} lends at most <amount>'
    as: keeps at least; keeps for itself; reserves
  - step: 'the queue {queue} lends at most 0 GPUs'
    as: does not lend; lending is disabled; does not share quota
  - step: 'the queue {queue} takes back what it has lent'
    as: >-
      reclaims; reclaims quota; reclaims borrowed quota; preempts borrowers; evicts borrowers; reclaim by preemption
  - step: 'urgent work may evict less urgent work in {queue}'
    as: >-
      preempts lower priority jobs; preemption is enabled; allows preemption; high priority can preempt low priority;
      priority preemption; preempts
  - step: 'the queue {queue} keeps a strict order'
    as: FIFO; FIFO order; admits jobs in order
  - step: 'the queue {queue} tries the next flavor before it borrows'
    as: prefers next flavor to borrowing; falls back before borrowing
  - step: 'idle quota is shared fairly'
    as: fair sharing; fair sharing is enabled
  - step: 'the queue {queue} has a weight of {weight:number}'
    as: fair share weight
  - step: 'there is no queue {name}'
    as: does not exist
  - step: 'the job {name} is running in {queue} with {count} pod(s) of {amount} each[, {placement}]'
    as: >-
      is already running; is running pods; is using; is using all the quota; job is running; is admitted; is running
      in one rack; is using the cluster
  - step: |-
      the {kind} {name} is running in {queue} with:
      |setting|value|
      [|pods|{count}|]
      [|each pod needs|{amount}|]
      [|placement|{placement}|]
      |priority|{priority:number}|
    as: >-
      running priority; running low priority; running high priority; low priority using all the quota; low priority
      using
  - step: 'the pod {name} is running with {amount}[ on the node {node}][, scheduled by {scheduler}[ in {queue:yunikorn_queue}]]'
    as: pod is using; pod is running; in use; busy
  - step: 'a disruption budget {name} keeps {number} pod(s) of {work} running'
    as: pdb; disruption budget
  - step: 'the job "<name>" is running in "<queue>" with <number> pods of <amount> each'
    is_about_object: true
    as: is fully occupied; is full; all nodes are busy
  - step: |-
      the job "<name>" is submitted to "<queue>" with:
      |setting|value|
      |priority|{priority:number}|
    is_about_object: true
    as: priority class; priorities
  - step: '# No step is needed: a queue preempts nothing unless a step allows it.'
    is_about_object: true
    as: preemption is disabled; does not preempt; no preemption; does not reclaim; jobs cannot be preempted
  - step: '# No step is needed: whatever fits may start, unless the queue keeps a strict order.'
    is_about_object: true
    as: best-effort FIFO; FIFO is disabled; is not strict
  - step: '# No step is needed: fair sharing is off unless a step turns it on.'
    as: fair sharing is disabled; no fair sharing
  - step: '# No step is needed: each scenario starts with no work.'
    is_about_object: true
    as: the cluster is idle; is empty; all nodes are idle; no jobs are running; nothing is running
when:
  - step: '# No step is needed: each step waits for the controllers.'
    as: minutes pass; seconds pass; I wait; I wait for 5 seconds; the cluster settles
  - step: |-
      these nodes join:
      |node|{level}|has|
      |{node:name}|{domain:name}|{amount}|
    as: nodes are added; is added; rack is added
  - step: |-
      these nodes join:
      |node|has|
      |{node:name}|{amount}|
    as: is added; joins the cluster
  - step: 'the node {node} is cordoned'
    as: marked unschedulable; is unschedulable
  - step: 'the node {node} is uncordoned'
    as: not cordoned; cordon is removed; cordon is lifted
  - step: 'the node {node} is drained'
    as: cordoned and drained
  - step: 'the whole {level} {name} is drained'
    as: drained; nodes drained
  - step: 'the node "<node>" is cordoned'
    is_about_object: true
    as: all nodes are cordoned; rack is cordoned
  - step: 'the node {node} is labeled {labels}'
    as: label is added; label is changed
  - step: 'the node {node} is tainted {taints}'
    as: taint is added; H100 nodes are tainted
  - step: 'the taint {taints} is lifted from the node {node}'
    as: untainted; taint is removed; not tainted; is removed
  - step: 'the node {node} stops being ready'
    as: not ready; is rebooted
  - step: 'the node {node} is ready again'
    as: recovers
  - step: 'the node {node} is lost'
    as: fails; is removed; removed from the cluster
  - step: 'the nodes {nodes} are lost'
    as: fail; are removed
  - step: 'the whole {level} {name} is lost'
    as: fails; is removed; all nodes fail; not ready
  - step: 'the node "<node>" is lost'
    is_about_object: true
    as: a node fails
  - step: 'the node running rank {rank:number} of {work} is lost'
    as: node running rank fails; node rank fails
  - step: 'the node running rank 0 of {work} is lost'
    as: node running fails; one of the nodes fails; node is removed; node running pod fails; node not ready
  - step: 'the pod of rank {rank:number} of {work} is deleted'
    as: rank fails; rank is killed; pod rank fails; pod is deleted
  - step: 'the pod of rank 0 of {work} is deleted'
    as: one pod fails; pod is deleted; pod fails; pod is evicted
  - step: 'the queue {queue} is put on hold'
    as: is paused; is stopped; is suspended; is disabled; does not admit jobs
  - step: 'the queue {queue} is reopened'
    as: is enabled; recovers; is released; admits again; is started again
  - step: 'the queue {queue} is drained'
    as: is stopped and drained
  - step: 'the quota of {queue} is changed to {amount}[ of the flavor {flavor:name}]'
    as: quota grows; quota is resized
  - step: 'the quota of {queue} is changed to <amount>'
    as: gets more quota; quota is added
  - step: 'the job {name} is submitted to {queue} with {count} pod(s) of {amount} each[, {placement}]'
    as: >-
      submits; submits requesting; submits pods; requests; job is submitted; is queued; is waiting; submits H100; is
      started; submits pods in one rack; submits pods preferring one rack; submits one pod per node; submits pods
      across racks; submits gang
  - step: '{jobs:count} job(s) {name} {verb} submitted to {queue} with {count} pod(s) of {amount} each[, {placement}]'
    as: jobs are submitted; jobs are submitted requesting; jobs are running; jobs are waiting
  - step: |-
      the {kind} {name} is submitted to {queue} with:
      |setting|value|
      [|pods|{count}|]
      [|each pod needs|{amount}|]
      [|placement|{placement}|]
      |priority|{priority:number}|
    as: >-
      submits priority; submits high priority; submits low priority; submits pods priority; priority class; has high
      priority; has low priority
  - step: |-
      the {kind} {name} is submitted to {queue} with:
      |setting|value|
      [|pods|{count}|]
      [|each pod needs|{amount}|]
      [|placement|{placement}|]
      |node selector|{labels}|
    as: >-
      submits H100; submits pods H100; submits requesting H100; submits node selector; submits nodes labeled; submits
      spot nodes; requests H100
  - step: |-
      the {kind} {name} is submitted to {queue} with:
      |setting|value|
      [|pods|{count}|]
      [|each pod needs|{amount}|]
      [|placement|{placement}|]
      |tolerations|{taints}|
    as: submits tolerating; tolerates taint; tolerates
  - step: |-
      the {kind} {name} is submitted to {queue} with:
      |setting|value|
      [|pods|{count}|]
      [|each pod needs|{amount}|]
      [|placement|{placement}|]
      |elastic|yes|
    as: submits elastic; elastic
  - step: |-
      the {kind} {name} is submitted to {queue} with:
      |setting|value|
      |pods|{count}|
      [|each pod needs|{amount}|]
      |fewest pods|{count2:count}|
    as: submits at least pods; submits partial admission
  - step: |-
      the {kind} {name} is submitted to {queue} with:
      |setting|value|
      [|pods|{count}|]
      [|each pod needs|{amount}|]
      [|placement|{placement}|]
    as: submits a deployment; submits a deployment with pods
  - step: '{work} finishes'
    as: finishes running; finishes and releases
  - step: '{work} is deleted'
    as: fails
  - step: '{work} is scaled to {count} pod(s)'
    as: is scaled; is resized pods; pods are changed
  - step: '{work} is scaled to <number> pods'
    as: adds pods; requests more pods; is scaled by more pods
  - step: '{work} is resized to {amount}'
    as: is scaled; request is changed
  - step: 'Kueue restarts'
    as: scheduler restarts; controller restarts; Kueue crashes
  - step: 'a device of {work} fails'
    as: GPU fails
then:
  - step: '{work} runs'
    as: >-
      is running; all pods are running; keeps running; does not wait; job runs; is running again; resumes; is ready;
      restarts; recovers; is admitted and running; is moved; all pods start together; gets its GPUs; is running
      pods; all jobs are running; is moved to nodes
  - step: '{work} is admitted'
    as: gets quota; quota is reserved; is not rejected; is admitted by borrowing
  - step: '{work} waits'
    as: >-
      stays pending; does not run; is not admitted; no pods are running; pods are pending; all pods wait; is on hold;
      job waits; does not fit; waits in the queue; not partially admitted; does not get GPUs; has no pods
  - step: '{work} waits because the quota is used up'
    as: >-
      waits for quota; waits because not enough quota; waits because quota; waits because queue is full; is not
      admitted because of quota; does not run because quota; waits because quota is in use; waits because it cannot
      borrow; waits because borrowing limit
  - step: '{work} waits because the quota is too small'
    as: >-
      waits because it exceeds the quota; is not admitted because it exceeds quota; exceeds the quota; is rejected
      because it exceeds the quota; waits because it requests more than the quota
  - step: '{work} waits because there is no room for it'
    as: >-
      waits because not enough capacity; waits because no rack has enough free GPUs; waits because it does not fit;
      waits because topology; waits for free rack; waits for capacity; waits because no nodes; waits because no GPUs
      are free; waits because the cluster is full; does not fit in one rack; does not run because no rack fits; is not
      admitted because of topology; waits for nodes; waits for GPUs; waits because not enough GPUs
  - step: '{work} waits because no flavor suits it'
    as: >-
      waits because taint; waits because no flavor matches; waits because selector; waits because it does not
      tolerate; waits because no H100
  - step: '{work} waits because its queue does not exist'
    as: waits because the queue is missing; waits because unknown queue
  - step: '{work} waits because its queue is closed'
    as: waits because the queue is stopped; waits because the queue is paused; waits because the queue is inactive
  - step: '{work} waits because it may not preempt'
    as: waits because it cannot preempt
  - step: '{work} waits because {reason}'
    as: waits because; is not admitted because; does not run because
  - step: '{work} waits behind {other:work}'
    as: waits for; is behind in the queue
  - step: '{work2:work} waits behind {work}'
    as: is ahead in the queue; waits ahead
  - step: '{work} starts before {other:work}'
    as: is admitted before; is admitted first
  - step: '{work2:work} starts before {work}'
    as: starts after; is admitted after; does not start before; is not admitted before; does not jump ahead
  - step: '{work} is preempted'
    as: >-
      is preempted and requeued; pods are preempted; is evicted to reclaim quota; is preempted to reclaim quota;  job is preempted; is evicted to make room
  - step: '{work} is evicted'
    as: >-
      goes back to the queue; is evicted and requeued; pods are evicted; is stopped; is evicted and waits; waits
      again; one job is evicted
  - step: '{work} is evicted to make room for {other:work}'
    as: >-
      is preempted by; is evicted by; is preempted for; is preempted to make room; is evicted for; is preempted in
      favor of
  - step: '{work2:work} is evicted to make room for {work}'
    as: >-
      "a" preempts; "a" evicts; "a" preempts lower priority jobs
  - step: '{work} was never evicted'
    as: >-
      is not preempted; is not restarted; is not stopped; no pods are evicted; keeps running; is not requeued; is not
      moved; keeps running without interruption; keeps its nodes; stays on the same nodes; keeps running on the same nodes; keeps its GPUs
  - step: 'no running work is evicted'
    as: >-
      no jobs are preempted; nothing is preempted; nothing is evicted; no pods are evicted; "a" does not preempt; "a" does not evict; no preemption happens; all jobs keep running
  - step: 'no running work is evicted'
    is_about_object: true
    as: nothing in the queue is evicted; no jobs of the team are preempted
  - step: 'all evicted work runs again'
    as: preempted jobs run again; evicted pods are rescheduled; evicted jobs resume
  - step: '{work} has finished'
    as: finishes; is successful
  - step: '{work} is rejected'
    as: submission is rejected;  is not accepted by the API
  - step: 'the pods of {work} find no node'
    as: is unschedulable; pods are unschedulable; is admitted but pods are pending
  - step: '{work} runs with {count} of its pods'
    as: >-
      pods are running; has pods; is partially admitted; is admitted with pods; is scaled to pods; runs with only pods
  - step: '{work} runs in one {level}'
    as: >-
      all pods are in the same rack; stays in one rack; pods share a rack; is not split across racks; uses one rack;
      is packed in one rack; fits on one rack; is moved to one rack; all pods run in the same rack; is replaced in the same rack; all
      jobs run in the same rack; does not run in different racks
  - step: '{work} runs across {count} {level}'
    as: >-
      spans racks; uses racks; runs in racks; is spread across racks; runs in different racks; does not run in one
      rack; pods are spread across racks; is packed onto racks; fits on racks
  - step: '{work} runs across at most {count} {level}'
    as: uses at most racks; spans at most racks; runs in at most racks; fewest racks
  - step: '{work} runs in the {level} {name}'
    as: is in; all pods are in; is moved; stays; runs only; uses; pods run
  - step: '{work} runs on the node(s) {nodes}'
    as: is on; pods run; is moved; stays; uses; is assigned; replacement pod runs
  - step: '{work} avoids the {level} {names:domain_names}'
    as: >-
      does not run; no pods run; is not on; does not use; has no pods; is moved away from; does not run on nodes; is
      moved to another rack; runs on another node; leaves; has no pods left; is empty; is idle; nothing runs; no new pods are scheduled
  - step: '{work} runs only on nodes labeled {labels}'
    as: >-
      runs on H100; runs on H100 nodes; runs on nodes labeled; runs on GPU nodes; runs on spot nodes; all pods run on
      H100 nodes; falls back to H100 nodes; uses H100; uses only H100; gets H100; runs on CPU-only nodes; falls back
      to spot nodes
  - step: '{work} avoids nodes labeled {labels}'
    as: >-
      does not run on H100; does not run on H100 nodes; does not run on GPU nodes; does not run on spot nodes; no pods
      run on nodes labeled; does not use H100; does not use GPU nodes; does not get H100; does not run on tainted
      nodes; does not run on CPU-only nodes; does not use spot nodes
  - step: '{work} is given the flavor {name}'
    as: >-
      uses the flavor; runs on the flavor; is admitted with the flavor; falls back to the flavor; falls back; falls
      back to H100; flavor
  - step: '{work} runs on nodes with the same "model"'
    as: >-
      does not mix GPU models; same GPU model; all pods run on the same GPU model; uses one GPU model; does not mix
      H100; all pods get the same GPU model
  - step: 'no two pods of {work} share a {level}'
    as: >-
      each pod is on a different rack; one pod per node; each pod runs on a different rack; pods run in different
      racks; no pods run in the same rack
  - step: '{work} and {other:work} share no {level}'
    as: >-
      run in different racks; are in different racks; do not run in the same rack; do not share a rack; are not in the
      same rack; do not overlap
  - step: '{work} and {other:work} share one {level}'
    as: run in the same rack; are in the same rack; share a rack; are packed in one rack
  - step: 'the ranks of {work} follow the topology'
    as: >-
      ranks are in order; consecutive ranks share a rack; consecutive ranks are in the same rack; ranks are placed in
      order; pods are in rank order; neighboring ranks are close
  - step: 'every {count} ranks of {work} share one {level}'
    as: ranks are in the same rack; each slice is in one rack; each group of pods is in one rack
  - step: |-
      {work} runs with these ranks:
      |rank|node|
      |{rank:number}|{node}|
    as: rank runs; rank is on
  - step: 'only rank {rank:number} of {work} has restarted'
    as: >-
      pod is replaced; failed pod is replaced; rank is moved; only one pod restarts; pod is rescheduled; replacement
      node; failed node is replaced; other pods keep running; other pods stay; other pods are not restarted; other
      pods are not moved
  - step: '{number} node(s) {verb} idle'
    as: >-
      nodes stay free; nodes have no pods; nodes are not used; rack is free; nodes run nothing; cluster is idle; GPUs
      are free
  - step: '{queue} uses {amount}[ of the flavor {flavor:name}][, {borrowed} of them borrowed]'
    as: >-
      uses; uses quota; uses all its quota; is at its quota; is admitted; uses H100; has reserved; uses at
      most; gets; gets fair share
  - step: '{queue} uses <amount>'
    as: has quota left; has free quota; gets an equal share; gets its quota back; reclaims its quota
  - step: '{queue} borrows {amount}[ of the flavor {flavor:name}]'
    as: borrows; borrows quota; borrows from the cohort; is over its quota; borrows at most; runs on borrowed quota
  - step: '{queue} borrows {amount}'
    is_about_object: true
    as: lends
  - step: '{queue} borrows 0 GPUs'
    as: does not borrow; does not borrow quota; stays within its own quota
  - step: '{queue} holds no quota'
    as: >-
      uses no quota; uses nothing; quota is released; quota used is released; is empty; is idle; uses no GPUs; has no
      running jobs;  GPUs are released
  - step: '{queue} is guaranteed {amount}'
    as: guaranteed quota; gets at least; can always get
  - step: '{queue} can reach {amount}'
    as: can use; can borrow; can use up to; can run
  - step: 'no queue is over its quota'
    as: >-
      does not exceed its quota; usage does not exceed quota; stays within its quota; quota is respected; usage is
      within quota; does not use more than its quota
  - step: 'no node is overcommitted'
    as: no node exceeds its capacity; no GPU is oversubscribed; nodes stay within capacity
  - step: 'all admitted work runs whole'
    as: all jobs are running; all jobs are admitted; no job is partially running; all or nothing
  - step: 'no work waits that plainly fits'
    as: no jobs are waiting; nothing is pending; no pending jobs
  - step: '{work} counts against the quota of {queue}'
    as: is charged to; uses the quota; is admitted by; runs in the queue
  - step: '{work} holds up the drain'
    as: drain is blocked; drain waits
  - step: 'every queue is open'
    as: is active; all queues are ready
  - step: '{work} was never evicted'
    is_about_object: true
    as: >-
      "a" does not preempt "b"; "a" does not evict "b"
  - step: '0 nodes are idle'
    as: the cluster is full; the cluster is fully utilized; all nodes are used; no nodes are idle; all GPUs are used
  - step: '{number} job(s) {verb} waiting in {queue}'
    as: jobs are waiting; has pending jobs; jobs are queued; jobs stay pending
  - step: '0 jobs are waiting in {queue}'
    as: no jobs are waiting; has no pending jobs
  - step: '{number} job(s) {verb} running in {queue}'
    as: jobs are running; has running jobs; jobs are admitted
