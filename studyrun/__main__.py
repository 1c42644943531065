from studyrun.cli import main

main()
