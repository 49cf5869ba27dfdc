from tsloom_pipeline.cli import main

main()
