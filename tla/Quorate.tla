------------------------------- MODULE Quorate -------------------------------
(***************************************************************************)
(* Quorate's safety kernel.  Each action is the method of the same name in *)
(* statemachine/consensus, and node[n] holds exactly that type's fields.   *)
(*                                                                         *)
(* Nothing here says when a node acts: any node may start any election at  *)
(* any time.  A message, once sent, stays in `messages' and may be         *)
(* received by any node, any number of times, or never.  That covers loss, *)
(* delay, reordering, repetition and misdelivery.  A crash is a Restart.   *)
(*                                                                         *)
(* The module has three parts: the actions, which know no bounds; the      *)
(* bounded behaviours that a checker explores; and the invariants.         *)
(***************************************************************************)
EXTENDS Naturals, FiniteSets, TLC

CONSTANTS
    Nodes,
    Listed,        \* the nodes of the first voting configuration
    Preformed,     \* whether the listed nodes start with it, or must bootstrap
    Placeholders,  \* stand-ins for listed nodes that a bootstrapper has not found
    Ineligible,    \* the nodes that start in a role whose votes must not count
    Restarts,      \* whether nodes restart
    RoleChanges,   \* whether a node may restart in the other role
    ConfigSizes,   \* a leader may propose any set of nodes of one of these sizes
    VersionGaps,   \* whether a leader may skip versions
    MaxTerm, MaxVersion, MaxValue

VARIABLES
    node,      \* each node's kernel
    messages,  \* everything ever sent
    leaders    \* every election ever won; only the invariants read it

vars == <<node, messages, leaders>>

IsQuorum(voters, config) == 2 * Cardinality(voters \cap config) > Cardinality(config)

(* A stamp is a term and a version.  It names one published state. *)
Stamp(r) == [term |-> r.term, version |-> r.version]
Initial == [term |-> 0, version |-> 0]
Before(a, b) == a.term < b.term \/ (a.term = b.term /\ a.version < b.version)

State(term, version, config, committedConfig, value) ==
    [term |-> term, version |-> version, value |-> value,
     config |-> config, committedConfig |-> committedConfig]

(* A kernel that has just started.  Only term and accepted are on disk. *)
Started(eligible, term, accepted) ==
    [eligible |-> eligible, term |-> term, accepted |-> accepted,
     termRaised |-> FALSE, votes |-> {}, won |-> FALSE,
     publishedVersion |-> 0, publishedConfig |-> accepted.config, acks |-> {}]

Send(m) == messages' = messages \cup {m}

------------------------------------------------------------------------------
(* The actions. *)

(* A new node takes its first voting configuration. *)
Bootstrap(n, config, value) ==
    /\ node[n].accepted.config = {}
    /\ node' = [node EXCEPT ![n].accepted.config = config,
                            ![n].accepted.committedConfig = config,
                            ![n].accepted.value = value]
    /\ UNCHANGED <<messages, leaders>>

(* A node moves to a higher term and casts that term's one vote. *)
StartJoin(n, candidate, term) ==
    LET k == node[n] IN
    /\ term > k.term
    /\ node' = [node EXCEPT ![n] =
                   [Started(k.eligible, term, k.accepted) EXCEPT !.termRaised = TRUE]]
    /\ Send([type |-> "Vote", from |-> n, to |-> candidate, term |-> term,
             accepted |-> Stamp(k.accepted), eligible |-> k.eligible])
    /\ UNCHANGED leaders

(* A candidate counts a vote.  It needs quorums of both its configurations, *)
(* as it cannot know whether the newer one was committed.                   *)
Vote(n, m) ==
    LET k     == node[n]
        votes == k.votes \cup {m.from}
        wins  == /\ ~k.won
                 /\ IsQuorum(votes, k.accepted.committedConfig)
                 /\ IsQuorum(votes, k.accepted.config)
    IN
    /\ m.type = "Vote"
    /\ m.to = n
    /\ m.term = k.term
    /\ k.termRaised                      \* old votes must not re-elect a restarted leader
    /\ ~Before(k.accepted, m.accepted)   \* the voter is no fresher
    /\ k.accepted.config # {}
    /\ m.eligible
    /\ IF wins
       THEN /\ node' = [node EXCEPT ![n].votes = votes, ![n].won = TRUE,
                                    ![n].publishedVersion = k.accepted.version]
            /\ leaders' = leaders \cup
                   {[leader |-> n, term |-> k.term, config |-> k.accepted.config,
                     committedConfig |-> k.accepted.committedConfig]}
       ELSE /\ node' = [node EXCEPT ![n].votes = votes]
            /\ UNCHANGED leaders
    /\ UNCHANGED messages

(* A leader publishes a state.  No action reads `from' or `parent'. *)
Propose(n, term, version, config, value) ==
    LET k == node[n] IN
    /\ k.won
    /\ k.publishedVersion = k.accepted.version   \* it has accepted its last publication
    /\ term = k.term
    /\ version > k.publishedVersion
    /\ config # k.accepted.config => k.accepted.committedConfig = k.accepted.config
    /\ IsQuorum(k.votes, config)                 \* so config elects nobody else in this term
    /\ node' = [node EXCEPT ![n].publishedVersion = version,
                            ![n].publishedConfig = config, ![n].acks = {}]
    /\ Send([type |-> "Publish", from |-> n, parent |-> Stamp(k.accepted),
             state |-> State(term, version, config, k.accepted.committedConfig, value)])
    /\ UNCHANGED leaders

(* A node, the leader included, accepts a state with both its configurations. *)
Accept(n, m) ==
    LET k == node[n] IN
    /\ m.type = "Publish"
    /\ m.state.term = k.term
    /\ m.state.term = k.accepted.term => m.state.version > k.accepted.version
    /\ node' = [node EXCEPT ![n].accepted = m.state]
    /\ Send([type |-> "Ack", from |-> n, term |-> m.state.term,
             version |-> m.state.version, eligible |-> k.eligible])
    /\ UNCHANGED leaders

(* A leader counts an ack.  Quorums of both configurations commit the state. *)
Ack(n, m) ==
    LET k    == node[n]
        acks == k.acks \cup {m.from}
    IN
    /\ m.type = "Ack"
    /\ k.won
    /\ m.term = k.term
    /\ m.version = k.publishedVersion
    /\ m.eligible
    /\ node' = [node EXCEPT ![n].acks = acks]
    /\ IF IsQuorum(acks, k.accepted.committedConfig) /\ IsQuorum(acks, k.publishedConfig)
       THEN Send([type |-> "Commit", term |-> m.term, version |-> m.version])
       ELSE UNCHANGED messages
    /\ UNCHANGED leaders

(* A node learns that its accepted state is committed. *)
Commit(n, m) ==
    LET k == node[n] IN
    /\ m.type = "Commit"
    /\ m.term = k.term
    /\ Stamp(m) = Stamp(k.accepted)
    /\ k.won => k.publishedVersion = k.accepted.version   \* no later publication is under way
    /\ node' = [node EXCEPT ![n].accepted.committedConfig = k.accepted.config]
    /\ UNCHANGED <<messages, leaders>>

(* A node crashes, and starts again from its disk in either role. *)
Restart(n, eligible) ==
    /\ node' = [node EXCEPT ![n] = Started(eligible, @.term, @.accepted)]
    /\ UNCHANGED <<messages, leaders>>

------------------------------------------------------------------------------
(* The bounded behaviours. *)

Init ==
    /\ node = [n \in Nodes |->
                 LET config == IF Preformed /\ n \in Listed THEN Listed ELSE {}
                 IN Started(n \notin Ineligible, 0, State(0, 0, config, config, 0))]
    /\ messages = {}
    /\ leaders = {}

(* A bootstrapper has found most of the list, itself included, and fills up *)
(* with placeholders.  These never vote, but count in the size.             *)
FirstConfigs == {c \in SUBSET (Listed \cup Placeholders) :
                    Cardinality(c) = Cardinality(Listed) /\ IsQuorum(c, Listed)}

Targets == {c \in SUBSET Nodes : Cardinality(c) \in ConfigSizes}

Versions(n) == {v \in 1..MaxVersion : VersionGaps \/ v <= node[n].accepted.version + 1}

DoBootstrap(n) == \E c \in FirstConfigs : n \in c /\ Bootstrap(n, c, 0)
DoStartJoin(n) == \E candidate \in Nodes, term \in 1..MaxTerm : StartJoin(n, candidate, term)
DoVote(n)      == \E m \in messages : Vote(n, m)
DoPropose(n)   == \E c \in Targets \cup {node[n].accepted.config},
                     version \in Versions(n), value \in 1..MaxValue :
                         Propose(n, node[n].term, version, c, value)
DoAccept(n)    == \E m \in messages : Accept(n, m)
DoAck(n)       == \E m \in messages : Ack(n, m)
DoCommit(n)    == \E m \in messages : Commit(n, m)
DoRestart(n)   == /\ Restarts
                  /\ \E eligible \in IF RoleChanges THEN BOOLEAN ELSE {node[n].eligible} :
                         Restart(n, eligible)

Next == \E n \in Nodes : \/ DoBootstrap(n) \/ DoStartJoin(n) \/ DoVote(n) \/ DoPropose(n)
                         \/ DoAccept(n) \/ DoAck(n) \/ DoCommit(n) \/ DoRestart(n)

Spec == Init /\ [][Next]_vars

(* Nodes that start alike are interchangeable. *)
Renamings == {p \in Permutations(Nodes) :
                 \A n \in Nodes : /\ (n \in Listed) = (p[n] \in Listed)
                                  /\ (n \in Ineligible) = (p[n] \in Ineligible)}

------------------------------------------------------------------------------
(* The invariants.  Package spec checks the same ones, by the same names. *)

Sent(type) == {m \in messages : m.type = type}
Published(stamp) == {p \in Sent("Publish") : Stamp(p.state) = stamp}
IsCommitted(stamp) == \E c \in Sent("Commit") : Stamp(c) = stamp
BothQuorums(voters, r) == IsQuorum(voters, r.config) /\ IsQuorum(voters, r.committedConfig)

OneVotePerTerm ==
    \A a, b \in Sent("Vote") : a.from = b.from /\ a.term = b.term => a = b

(* At most one node ever wins a term, and only it publishes in that term. *)
OneLeaderPerTerm ==
    /\ \A a, b \in leaders : a.term = b.term => a.leader = b.leader
    /\ \A p \in Sent("Publish") : \E e \in leaders : e.leader = p.from /\ e.term = p.state.term

(* Neither ineligible nodes nor placeholders help to win an election. *)
LeaderHadQuorums ==
    \A e \in leaders :
        BothQuorums({v.from : v \in {w \in Sent("Vote") :
                        w.to = e.leader /\ w.term = e.term /\ w.eligible}}, e)

(* A term and a version name one value, pair of configurations and parent. *)
OneValuePerStamp ==
    \A a, b \in Sent("Publish") : Stamp(a.state) = Stamp(b.state) => a = b

(* What a node may hold of a publication: its state as it was sent or, once *)
(* that is committed, with its change of voters complete.                   *)
Forms(p) == {p.state} \cup IF IsCommitted(Stamp(p.state))
                           THEN {[p.state EXCEPT !.committedConfig = p.state.config]}
                           ELSE {}

AcceptedWasPublished ==
    /\ \A n \in Nodes :
          LET s == node[n].accepted
          IN Stamp(s) = Initial \/ \E p \in Published(Stamp(s)) : s \in Forms(p)
    /\ \A a \in Sent("Ack") : Published(Stamp(a)) # {}

(* The voters change only once their last change is committed. *)
OneChangeAtATime ==
    \A p \in Sent("Publish") : \A q \in Published(p.parent) : \E s \in Forms(q) :
        /\ p.state.committedConfig = s.committedConfig
        /\ p.state.config # s.config => s.committedConfig = s.config

RECURSIVE Descends(_, _)
Descends(stamp, ancestor) ==
    \/ stamp = ancestor
    \/ \E p \in Published(stamp) : Before(p.parent, stamp) /\ Descends(p.parent, ancestor)

(* Every publication, committed or not, descends from every earlier commit. *)
CommitsAreKept ==
    \A c \in Sent("Commit"), p \in Sent("Publish") :
        Before(c, p.state) => Descends(Stamp(p.state), Stamp(c))

(* All states grow from the initial one, and the committed ones form one chain. *)
OneChain ==
    /\ \A p \in Sent("Publish") : Descends(Stamp(p.state), Initial)
    /\ \A c \in Sent("Commit") : Descends(Stamp(c), Initial)
    /\ \A a, b \in Sent("Commit") : Before(a, b) => Descends(Stamp(b), Stamp(a))

(* Eligible quorums of both its configurations accepted each committed state. *)
CommitHadQuorums ==
    \A c \in Sent("Commit") : \A p \in Published(Stamp(c)) :
        BothQuorums({a.from : a \in {b \in Sent("Ack") :
                        Stamp(b) = Stamp(c) /\ b.eligible}}, p.state)

==============================================================================
