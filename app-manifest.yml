display_information:
  name: Rollout
  description: Rolls releases across Karmada's member clusters, wave by wave.
features:
  bot_user:
    display_name: rollout
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: false
  slash_commands:
    - command: /rollout
      description: Roll a release out, or see where one stands
      usage_hint: start | canary member1 --tag v2 | promote | finalize | abort | status | help
      should_escape: false
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      # After a post whose answer was lost, the bot looks for it before posting again.
      - channels:history
      - groups:history
      # To honour user groups in `deployers` and `approvers`, and to keep guests out of them.
      - usergroups:read
      - users:read
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened
  org_deploy_enabled: false
  token_rotation_enabled: false
