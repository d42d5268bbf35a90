-------------------------------- MODULE Zen1 --------------------------------
(***************************************************************************)
(* Zen1, the coordination protocol of Elasticsearch 6. It has no terms, so *)
(* nothing stops a node from voting twice, and it is NOT safe: TLC finds   *)
(* two masters that commit different states. See docs/zen1.md.             *)
(*                                                                         *)
(* The network may lose, delay and reorder messages. It never repeats one, *)
(* and no node crashes: Zen1 fails without either.                         *)
(*                                                                         *)
(* Package spec/zen1 is the same model in Go, action for action.           *)
(***************************************************************************)
EXTENDS Naturals, FiniteSets

CONSTANTS
  n1, n2, n3, n4, n5,  \* node ids, smallest first
  Nodes,       \* how many master-eligible nodes run at the start
  Minimum,     \* discovery.zen.minimum_master_nodes at the start
  Growth,      \* "none", or the order in which the operator adds one node
               \* and raises the minimum: "add-first" or "raise-first"
  MaxRetries,  \* bound on election rounds after each node's first, in total
  MaxVersion   \* bound on cluster state versions

ASSUME Growth \in {"none", "add-first", "raise-first"}

Ids == <<n1, n2, n3, n4, n5>>
FirstIds(count) == {Ids[i] : i \in 1 .. count}
Smallest(nodes) == Ids[CHOOSE i \in DOMAIN Ids : Ids[i] \in nodes /\ FirstIds(i - 1) \cap nodes = {}]

Node == FirstIds(IF Growth = "none" THEN Nodes ELSE Nodes + 1)
None == "none"

\* A cluster state. Its master, round and version stand for its random id.
Blank == [master |-> None, round |-> 0, version |-> 0, members |-> {}]

VARIABLES
  master,      \* whom each node takes for master: itself, another, or None
  pick,        \* whom a node without a master picked in its current round
  round,       \* how many election rounds each node has begun
  applied,     \* the last committed state that each node applied
  queue,       \* the states that each node holds in memory until a commit
  publishing,  \* the state that each master is publishing, or Blank
  joins,       \* join requests in flight, as <<sender, target>>
  published,   \* every state sent to its members
  acks,        \* every ack sent, as <<sender, state>>
  committed,   \* every state whose master has sent a commit
  running,     \* the nodes that have been started
  minimum      \* minimum_master_nodes now

operator == <<running, minimum>>
vars == <<master, pick, round, applied, queue, publishing,
          joins, published, acks, committed, operator>>

Init ==
  /\ master = [n \in Node |-> None]
  /\ pick = [n \in Node |-> None]
  /\ round = [n \in Node |-> 0]
  /\ applied = [n \in Node |-> Blank]
  /\ queue = [n \in Node |-> {}]
  /\ publishing = [n \in Node |-> Blank]
  /\ joins = {} /\ published = {} /\ acks = {} /\ committed = {}
  /\ running = FirstIds(Nodes)
  /\ minimum = Minimum

-----------------------------------------------------------------------------
(* Election *)

Retries == Cardinality({r \in Node \X (2 .. MaxRetries + 1) : r[2] <= round[r[1]]})

\* The highest version wins, and among equals the smallest id.
Best(candidates) ==
  Smallest({a \in candidates : \A b \in candidates : applied[a].version >= applied[b].version})

\* Whom n picks when the nodes in heard answer its pings.
Choice(n, heard) ==
  LET masters == {master[p] : p \in heard} \ {None, n}
  IN  IF masters # {} THEN Smallest(masters)
      ELSE IF Cardinality(heard) >= minimum THEN Best(heard)
      ELSE None

\* A node without a master begins a round: its first, or one after a refusal
\* or a timeout. The join is its vote, and an earlier one is not withdrawn.
Ping(n, heard) ==
  LET choice == Choice(n, heard) IN
  /\ master[n] = None /\ n \in heard /\ heard \subseteq running /\ choice # None
  /\ IF round[n] = 0 THEN TRUE ELSE Retries < MaxRetries
  /\ pick' = [pick EXCEPT ![n] = choice]
  /\ round' = [round EXCEPT ![n] = @ + 1]
  /\ joins' = IF choice = n THEN joins ELSE joins \cup {<<n, choice>>}
  /\ UNCHANGED <<master, applied, queue, publishing, published, acks, committed, operator>>

\* The first phase of a publication.
Send(n, members) ==
  LET state == [master |-> n, round |-> round[n],
                version |-> applied[n].version + 1, members |-> members] IN
  /\ state.version <= MaxVersion
  /\ publishing' = [publishing EXCEPT ![n] = state]
  /\ published' = published \cup {state}

\* A node that picked itself wins on minimum - 1 joins.
Elect(n, voters) ==
  /\ pick[n] = n
  /\ Cardinality(voters) + 1 = minimum
  /\ voters \X {n} \subseteq joins
  /\ joins' = joins \ (voters \X {n})
  /\ master' = [master EXCEPT ![n] = n]
  /\ pick' = [pick EXCEPT ![n] = None]
  /\ Send(n, applied[n].members \cup voters \cup {n})
  /\ UNCHANGED <<round, applied, queue, acks, committed, operator>>

-----------------------------------------------------------------------------
(* Publication *)

Idle(n) == master[n] = n /\ publishing[n] = Blank

Update(n, members) ==
  /\ Idle(n)
  /\ Send(n, members)
  /\ UNCHANGED <<master, pick, round, applied, queue, acks, committed, operator>>

\* A master publishes for a client, for a joiner, or to drop a silent member.
Write(n) == Update(n, applied[n].members) /\ UNCHANGED joins

Admit(n, p) ==
  /\ <<p, n>> \in joins
  /\ joins' = joins \ {<<p, n>>}
  /\ Update(n, applied[n].members \cup {p})

Remove(n, p) ==
  /\ p \in applied[n].members \ {n}
  /\ Cardinality(applied[n].members) > minimum
  /\ Update(n, applied[n].members \ {p})
  /\ UNCHANGED joins

\* A node without a master does not check the sender. Nor does any check look
\* at the queue, so a node may queue and ack the states of two masters.
Acceptable(n, state) ==
  master[n] # None => master[n] = state.master /\ state.version > applied[n].version

Queue(n) == \E state \in published :
  /\ n \in state.members \ {state.master}
  /\ <<n, state>> \notin acks
  /\ Acceptable(n, state)
  /\ queue' = [queue EXCEPT ![n] = @ \cup {state}]
  /\ acks' = acks \cup {<<n, state>>}
  /\ UNCHANGED <<master, pick, round, applied, publishing, joins, published, committed, operator>>

\* The second phase. The master counts itself.
Commit(n) ==
  LET state == publishing[n] IN
  /\ state # Blank
  /\ Cardinality({p \in Node : <<p, state>> \in acks}) + 1 >= minimum
  /\ committed' = committed \cup {state}
  /\ applied' = [applied EXCEPT ![n] = state]
  /\ publishing' = [publishing EXCEPT ![n] = Blank]
  /\ UNCHANGED <<master, pick, round, queue, joins, published, acks, operator>>

Apply(n) == \E state \in queue[n] \cap committed :
  /\ Acceptable(n, state)
  /\ applied' = [applied EXCEPT ![n] = state]
  /\ queue' = [queue EXCEPT ![n] = @ \ {state}]
  /\ master' = [master EXCEPT ![n] = state.master]
  /\ pick' = [pick EXCEPT ![n] = None]
  /\ UNCHANGED <<round, publishing, joins, published, acks, committed, operator>>

-----------------------------------------------------------------------------
(* Fault detection *)

Rejoin(n) ==
  /\ master' = [master EXCEPT ![n] = None]
  /\ queue' = [queue EXCEPT ![n] = {}]
  /\ publishing' = [publishing EXCEPT ![n] = Blank]
  /\ UNCHANGED <<pick, round, applied, joins, published, acks, committed, operator>>

\* A follower's pings to its master fail.
LoseMaster(n) == master[n] \notin {None, n} /\ Rejoin(n)

\* A master steps down when a removal would leave it too few members,
TooFewMembers(n) ==
  /\ Idle(n)
  /\ Cardinality(applied[n].members) \in 2 .. minimum
  /\ Rejoin(n)

\* when a publication gets too few acks in time,
TooFewAcks(n) == publishing[n] # Blank /\ Rejoin(n)

\* or when it meets a master whose version is not lower. It gives way to a
\* higher version by itself, and on a tie the rival tells it to.
MeetRival(n, p) ==
  /\ master[n] = n /\ master[p] = p /\ p # n
  /\ applied[p].version >= applied[n].version
  /\ Rejoin(n)

-----------------------------------------------------------------------------
(* The operator *)

Majority == Cardinality(Node) \div 2 + 1

AddNode ==
  /\ running # Node
  /\ Growth = "raise-first" => minimum >= Majority
  /\ running' = Node
  /\ UNCHANGED <<master, pick, round, applied, queue, publishing,
                 joins, published, acks, committed, minimum>>

\* The settings API changes the minimum on every node at once, at its best.
RaiseMinimum ==
  /\ Growth # "none" /\ minimum < Majority
  /\ Growth = "add-first" => running = Node
  /\ minimum' = Majority
  /\ UNCHANGED <<master, pick, round, applied, queue, publishing,
                 joins, published, acks, committed, running>>

-----------------------------------------------------------------------------

Next ==
  \/ \E n \in Node :
       \/ \E nodes \in SUBSET Node : Ping(n, nodes) \/ Elect(n, nodes)
       \/ \E p \in Node : Admit(n, p) \/ Remove(n, p) \/ MeetRival(n, p)
       \/ Write(n) \/ Queue(n) \/ Commit(n) \/ Apply(n)
       \/ LoseMaster(n) \/ TooFewMembers(n) \/ TooFewAcks(n)
  \/ AddNode \/ RaiseMinimum

Spec == Init /\ [][Next]_vars

\* Each state is one version above a committed state, so history forks exactly
\* when two committed states share a version.
NoSplitBrain == \A a, b \in committed : a.version = b.version => a = b

=============================================================================
