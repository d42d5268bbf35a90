------------------------------ MODULE TraceData ------------------------------
(* An example of what `quorate tlc --trace' generates for Trace: one node    *)
(* starts, bootstraps and elects itself.                                     *)
Sets == <<{}, {1}>>
States == << <<0,0,1,1,0>>, <<0,0,2,2,1>> >>
Kernels == << <<1,0,1,0,1,0,0,1,1>>, <<1,0,2,0,1,0,0,1,1>>,
              <<1,1,2,1,1,0,0,2,1>>, <<1,1,2,1,2,1,0,2,1>> >>
Messages == << <<"Vote",1,1,1,0,0,1>> >>
Segments == << [first |-> TRUE, startNodes |-> <<1>>, startMessages |-> {},
                steps |-> << <<"Restart",1,0,0,1>>, <<"Bootstrap",1,0,0,2>>,
                             <<"StartJoin",1,0,1,3>>, <<"Vote",1,1,0,4>> >>,
                endNodes |-> <<4>>, endMessages |-> {}] >>
==============================================================================
