# Regular expressions for whole words of lowercase text, applied in order. Each match is replaced with the concepts of
# its key. `_` stands for a quoted name. A word that matches none is its own concept.
- "": |-
    (if|where|when) possible|from (pending|waiting|suspended)
    |right away|at (first|all|once)|in (total|place)|as well|up and(?= running)
    |(pending|waiting|queued|second|next|first)(?= (job|workload|work)s? (_|starts?|runs?|is (admitted|started)))
    |gets?(?= \w+ed\b)|whether or not|no matter
- OTHER_PODS: (other|remaining|surviving|healthy|rest of (the|its)) (pods|workers|ranks|replicas)
- SUBMIT JOB: queues an?( [\w-]+){0,2} (job|workload)
- NODE: (node )?pools?(?= (_ )?(of|with|has) )
- KIND: deployment|ray ?(cluster|job|service)|(py ?torch|mpi|train|tensorflow|xgboost|jax) ?job|(job|stateful|leader ?worker) ?set
- TIME: ((with)?in|after|for)( less than| under| at least)? \S+ (second|minute|hour|sec|min)s?
- AT_MOST: |-
    (no|not) (larger|higher) than|at most|(?<!scaled )(?<!scales )up to(?! (the|its))
    |(fewer|less) than|max(imum)?|capp?(ed|s)?|limit(ed|s)? (to|of)|or (fewer|less)|ceiling
- AT_LEAST: |-
    never (drops|goes|falls) below|at least|min(imum)?|or more
    |more than(?! (its|their|the))
- NOT_READY: |-
    (not|no longer) (ready|healthy|responding|reachable)|notready|unready|unhealthy|unresponsive|unreachable
    |stops? (being ready|responding|reporting)|loses (its )?(network|connectivity|heartbeat)|partitioned
- UNSCHEDULABLE: unschedulable|finds? no node
- LACK: |-
    (not|no|\w+n't)( \w+){0,3} (enough|sufficient)|insufficient|lack(s|ing)?|exhausted|used up|out of(?= (quota|gpus?|capacity|room))
    |too few|shortage|short of|(?<=is )full|(?<=are )full
- NOT: (avoid|escape|resist)s?(?= (being|getting|pre-?empt|evict|borrow|restart|wait|mix))|(safe|immune|exempt|protected|spared) (from|to|against)
- NOT RUN: |-
    avoid(s|ed|ing)?|bypass(es)?|shuns?|vacates?
    |(stay|keep|kept)s? (off|away|out|clear)|steers? clear|unscheduled|unplaced|skips?(?= (the )?(_|node))
- NOT ADMIT: unadmitted
- NOT EVICT: un(affected|touched|disturbed|interrupted|harmed)|left alone|survives?|surviv(ed|ing)|spare[sd]|protected|undisrupted
- NOT: |-
    not|never|cannot|\w+n't|(?:do|does|is|ca|wo)nt|no longer|no|none|nothing|nobody|neither|zero(?= (pod|job|work))
    |fail(s|ed)? to|unable to|refuses? to|(stop|cease)(s|ped|d)?(?= (to |\w+ing))|except|other than|anywhere but
    |(prevented|blocked|barred|forbidden|prohibited|banned|excluded|kept) (from|to)|forbid(s|den)?|disallow(s|ed)?
    |non|outside(?! (any|a|of any) quota)|free of|out of(?= order)|away from|off(?= (of )?(_|the|\w+ nodes))
- WITHOUT: without
- WAIT: wait(s|ing)? (to (be )?\w+|for admission)
- BECAUSE: because|due to|since|reason|owing to|on account of|for(?= LACK)|explan\w+|why|message|mentions?
- REQUEUE: (goes|go|went|sent|put|is|are|return(s|ed)?) back (to|in|into) (the |its )?(queue|pending|waiting)|re-?queued?s?|returns? to (the |its )?(queue|pending)
- RECLAIM: reclaim\w*|(take|get|claim|give|win|took|got|hand)\w*( \S+){0,4} back|recover(s|ed)? (its|their) quota
- FAIR: fair[- ]?shar\w*|fairly|fair(ness)?|equal(ly)?( share)?|evenly(?= (between|among))
- STRICT: strict(ly)?[- ]?(fifo)?|fifo|first[- ](come|in)\W+first[- ](served?|out)|(submission|arrival) order|order of (submission|arrival)
- BEST_EFFORT: best[- ]?effort( ?fifo)?
- TOPOLOGY: topology([- ]?aware)?|tas|locality
- "OFF": (turned|switched|is|are) off|disabled?s?|deactivated?
- "ON": (turned|switched) on|(is|are) on$|enabled?s?|activated?
- LOW: low(er|est)?|less (urgent|important)|preemptible(?! (node|machine))|background
- HIGH PRIORITY: urgent|critical|important
- HIGH: high(er|est)?|top
- PRIORITY: priorit\w+( class)?|prio
- PREEMPT: pre-?empt\w*|displac\w+|bump(s|ed)(?! (up|to))|(kick|push)(s|es|ed)? (_ )?out|(make|made|making)s? (room|way|space)|victim
- EVICT: evict\w*|interrupt\w*|disrupt(ed|s)|disturb\w*|affected|suspended again
- BORROW: borrow\w*|burst\w*
- LEND: lend\w*|lent|loan\w*
- UNCORDON: un-?cordon\w*|(?<!un)schedulable|(back (in|into)|returns? to) service|out of maintenance
- CORDON: cordon\w*
- DRAIN: drain\w*|maintenance|evacuat\w+|emptied|out of service
- UNTAINT: untaint\w*|lift(s|ed)?|cleared
- TAINT: taint\w*
- TOLERATE: tolera\w+
- LABEL: (re)?label\w*
- RECOVER: |-
    (comes?|came|brought|is|are) back( up| online)?|recover\w*|(ready|healthy|online|up|available) again|repaired|restored?s?
    |rejoins?|returns?|(becomes?|is|are) (ready|healthy)|fixed
- FAIL: |-
    fail\w*|(goes|go|went|is|are|taken|shut|shuts) (down|offline|dark)|crash\w*|dies|died?|dead|lost|loses?( power)?|outage|break(s)?
    |broken?|disappears?|powered off|offline|vanish\w*
- RESUME: resum\w+|re-?open\w*|un(pause|hold|suspend)\w*
- HOLD: on hold|paus\w+|frozen|freez\w+|held|closed?
- RESTART: restart\w*|re-?creat\w+|reboot\w*
- MOVE: mov(e|es|ed|ing)|reschedul\w+|migrat\w+|relocat\w+
- REPLACE: replac\w+|swap\w*
- AGAIN RUN: re-?admit\w*
- FINISH: finish\w*|complet(e|es|ed|ing|ion)|succe(ed|eds|eded)|done|ends?|ended|exits?
- DELETE: delet\w+|cancel\w*|remov\w+|kill\w*|terminat\w+|abort\w*|stop(s|ped)?|withdraw\w*|torn down
- RETIRE: retir\w+|decommission\w*|consolidat\w+
- SCALE: scal(e|es|ed|ing)( (up|down|out|in))?|grow(s|n)?|shr[iau]nks?|expand(s|ed)?|downsiz\w+
- RESIZE: resiz\w+
- CHANGE: chang\w+|(in|de)creas\w+|rais\w+|reduc\w+|lower(ed|s)|set to|sets?|updat\w+|cut|doubled|halved|drops?|adjust\w*|bumped
- ADD: add(s|ed|ing)?|join(s|ed)?|extra|additional|more|new|provision\w*
- SUBMIT: (re-?)?submi\w+|launch\w*|creat\w+|sends?|sent|arriv\w+|enqueu\w+|deploy(s|ed)?|kicks? off
- REQUEST: request\w*|need\w*|ask\w*|want\w*|requir(es|ing)
- REJECT: reject\w*|refus\w+|den(y|ies|ied)|invalid|declin\w+
- ADMIT: admit\w*|admission|accept\w*
- WAIT: wait\w*|pend(s|ing)|queued|stuck|blocked|suspended|inadmissible|gated|in line|(stays?|remains?|sits?|still) in (the |its )?queue
- FALLBACK: (fall|fell)\w* back|fallback|spill\w*( over)?|overflow\w*
- ACROSS: across|cross(es)?|boundar\w+|spread\w*|span\w*|split\w*|distributed|scattered|multiple|several|fragmented
- DIFFERENT: different|separate|distinct|apart|(its|their) own(?= (node|rack|block|host|machine|zone))|another
- PER_LEVEL: (one|1|a single) (pod )?per|anti-?affinity
- ONE: (an?(?= node)|one|1|single|same|together|co-?locat\w+|pack\w*|confined|contained)
- PREFER: prefer\w*|ideally|tries|try
- ORDER: order\w*|consecutive\w*|contiguous\w*|adjacent|neighbou?r\w*|sequen\w+
- BEFORE: before|ahead|first|earlier|overtak\w+|jumps?
- AFTER: after|later|behind
- KEEP: keep\w*|kept|continu\w+|still|stay\w*|remain(s|ed)?
- RUN: |-
    run|runs|running|ran|start\w*|schedul(e|es|ed)|plac(e|es|ed)|land\w*|bound|execut\w+|active|located|host(ed|ing)|ends? up
    |goes|go|sits?|begins?
- USE: us(e|es|ed|ing|age)|consum\w+|occup\w+|hold(s|ing)?|utili[sz]\w+|tak(e|es|ing)|fill\w*|charged
- GET: gets?|got|given|assign\w*|receiv\w+|allocated|granted
- OVER: over|exceed\w*|beyond|above|more than|(larger|bigger) than|too (large|big|small)|over-?(commit|subscrib|alloc|book|load)\w*
- WITHIN: within|under|below|respect\w*|inside
- IDLE: idle|empty|free|unused|unoccupied|vacant|available|left|remaining|spare
- RELEASE: releas\w+|freed|frees|returned
- GUARANTEE: guarantee\w*|entitled|assured|always
- QUOTA: quotas?|nominal|budget(?! _)|allocation|allowance|limits?
- ROOM: room|capacity|space|resources
- COHORT: cohorts?|pools? their
- FLAVOR: flavou?rs?
- MODEL: models?|types?|kinds?|generations?|hardware|homogeneous
- SHARE: shar\w+
- MIX: mix\w*
- ALL: all|every|each|whole|entire\w*|full[y]?|both|any\w*
- PARTIAL: partial\w*|some(?= of)|subset|half
- CAN: can|may|allow\w*|able|permit\w*
- RANK: ranks?
- POD: pods?|replicas?|workers?
- JOB: jobs?|workloads?|work|training
- QUEUE: (cluster ?|local ?)?queues?|teams?|tenants?
- NODE: cluster|nodes?|hosts?|machines?|servers?
- LEVEL: racks?|blocks?|zones?|domains?
- GPU: gpus?|accelerators?
- DASHBOARD: dashboard('s)?|kueueviz|ui
