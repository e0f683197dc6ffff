# The site's own accounting, as its administrators have typed it over the years. A second run adds what is missing.
add() { said=$(sacctmgr --immediate add "$@" 2>&1) || echo "$said" | grep -Eiq 'already|nothing|not adding' || { echo "$said"; exit 1; }; }

add cluster institute
add qos long maxwall=7-0 maxjobsperuser=2
add qos taught maxwall=08:00:00 maxtresperuser=gres/gpu=1

add account science cluster=campus,institute description="Faculty of science"
add account physics parent=science cluster=campus,institute qos=normal,long defaultqos=normal fairshare=60
add account chemistry parent=science cluster=campus qos=normal,long defaultqos=normal fairshare=40
add account teaching cluster=campus qos=taught defaultqos=taught
# Empty, and there to be given to gpudesk.
add account notebooks cluster=campus,institute grptres=gres/gpu=6 description="For the notebook service"

add user physicist1,physicist2 account=physics defaultaccount=physics cluster=campus,institute
add user chemist1,chemist2 account=chemistry defaultaccount=chemistry cluster=campus
add user physicist1 account=chemistry cluster=campus
add user instructor1,instructor2 account=teaching defaultaccount=teaching cluster=campus
add user student1,student2,student3,student4,student5 account=teaching defaultaccount=teaching cluster=campus
