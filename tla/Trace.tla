-------------------------------- MODULE Trace --------------------------------
(***************************************************************************)
(* Checks that a recorded run is a behaviour of Quorate.  TLC takes each   *)
(* recorded step with the specification's own action.  If the action is    *)
(* not enabled, TLC reports a deadlock.  If its result is not the recorded *)
(* one, TLC reports that Matches is violated.                              *)
(*                                                                         *)
(* A run is cut into segments, each starting where the last one ended, but *)
(* with only the messages that are still to be received.  Having fewer     *)
(* messages enables no step, and keeps the cost of a step constant.        *)
(*                                                                         *)
(* `quorate tlc --trace' generates TraceData.  Nodes and values are        *)
(* numbers there, and records are tuples, which parse much faster.         *)
(***************************************************************************)
EXTENDS Quorate, Sequences, TraceData

VARIABLES segment, position,
          claimed   \* the kernel as recorded after the last step, for the report

AsStamp(term, version) == [term |-> term, version |-> version]

AsState(t) == State(t[1], t[2], Sets[t[3]], Sets[t[4]], t[5])

AsKernel(t) ==
    [eligible |-> t[1] = 1, term |-> t[2], accepted |-> AsState(States[t[3]]),
     termRaised |-> t[4] = 1, votes |-> Sets[t[5]], won |-> t[6] = 1,
     publishedVersion |-> t[7], publishedConfig |-> Sets[t[8]], acks |-> Sets[t[9]]]

AsMessage(i) ==
    LET t == Messages[i] IN
    CASE t[1] = "Vote"    -> [type |-> t[1], from |-> t[2], to |-> t[3], term |-> t[4],
                              accepted |-> AsStamp(t[5], t[6]), eligible |-> t[7] = 1]
      [] t[1] = "Publish" -> [type |-> t[1], from |-> t[2], parent |-> AsStamp(t[3], t[4]),
                              state |-> AsState(States[t[5]])]
      [] t[1] = "Ack"     -> [type |-> t[1], from |-> t[2], term |-> t[3], version |-> t[4],
                              eligible |-> t[5] = 1]
      [] t[1] = "Commit"  -> [type |-> t[1], term |-> t[2], version |-> t[3]]

AsNodes(t)    == [n \in DOMAIN t |-> AsKernel(Kernels[t[n]])]
AsMessages(s) == {AsMessage(i) : i \in s}

Steps == Segments[segment].steps

(* A step is <<action, node, message received, message sent, kernel after>>. *)
Take(s) ==
    LET n == s[2]
        received == AsMessage(s[3])
        sent == AsMessage(s[4])
        after == AsKernel(Kernels[s[5]])
    IN
    /\ s[3] # 0 => received \in messages
    /\ CASE s[1] = "Restart"   -> Restart(n, after.eligible)
         [] s[1] = "Bootstrap" -> Bootstrap(n, after.accepted.config, after.accepted.value)
         [] s[1] = "StartJoin" -> StartJoin(n, sent.to, sent.term)
         [] s[1] = "Vote"      -> Vote(n, received)
         [] s[1] = "Propose"   -> Propose(n, sent.state.term, sent.state.version,
                                          sent.state.config, sent.state.value)
         [] s[1] = "Accept"    -> Accept(n, received)
         [] s[1] = "Ack"       -> Ack(n, received)
         [] s[1] = "Commit"    -> Commit(n, received)
    /\ claimed' = after

TraceInit ==
    /\ segment \in DOMAIN Segments
    /\ position = 0
    /\ node = AsNodes(Segments[segment].startNodes)
    /\ messages = AsMessages(Segments[segment].startMessages)
    /\ leaders = {}
    /\ claimed = node[1]

TraceNext ==
    IF position < Len(Steps)
    THEN Take(Steps[position + 1]) /\ position' = position + 1 /\ UNCHANGED segment
    ELSE UNCHANGED <<vars, segment, position, claimed>>

(* `messages' also holds what earlier steps sent.  No two messages of a type *)
(* differ but share a sender and a stamp, so those single out this step's.   *)
(* Take gives a vote's term and a publication's stamp to the action itself.  *)
IsOutputOf(s, m) ==
    /\ m \in messages
    /\ CASE s[1] \in {"StartJoin", "Propose"} -> m.from = s[2]
         [] s[1] = "Accept" -> m.from = s[2] /\ Stamp(m) = Stamp(AsMessage(s[3]).state)
         [] s[1] = "Ack"    -> Stamp(m) = Stamp(AsMessage(s[3]))

Matches ==
    position > 0 =>
        LET s == Steps[position] IN
        /\ node[s[2]] = claimed
        /\ s[4] # 0 => IsOutputOf(s, AsMessage(s[4]))
        /\ s[1] = "Ack" /\ s[4] = 0 => ~IsCommitted(Stamp(AsMessage(s[3])))

StartsNew ==
    position = 0 /\ Segments[segment].first =>
        /\ \A n \in DOMAIN node : node[n] = Started(TRUE, 0, State(0, 0, {}, {}, 0))
        /\ messages = {}

HandsOver ==
    position = Len(Steps) =>
        /\ node = AsNodes(Segments[segment].endNodes)
        /\ AsMessages(Segments[segment].endMessages) \subseteq messages

==============================================================================
